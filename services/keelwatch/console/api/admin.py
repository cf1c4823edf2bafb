"""Accounts, API tokens and sites."""

from keelwatch.console import accounts, shapes
from keelwatch.console.api.common import Admin, TheDesk
from keelwatch.console.herald import backlog
from keelwatch.core.clock import utc_text
from keelwatch.shore import access, sites, views
from keelwatch.shore.access import NotFound
from keelwatch.shore.rest import api_router

router = api_router("administration")
ashore = api_router("administration")


@router.get("/accounts")
def list_accounts(who: Admin, desk: TheDesk) -> list[shapes.Account]:
    found = accounts.listed(desk, who)
    return [shapes.Account(**shapes.Person.fields_of(one), has_password=ready) for one, ready in found]


@router.post("/accounts", status_code=201)
def create_account(who: Admin, desk: TheDesk, new: shapes.Rights) -> shapes.ShownOnce:
    """Answers with the link at which its holder chooses a password."""
    return shapes.ShownOnce(secret=accounts.create(desk, who, new.principal()))


@router.put("/accounts", status_code=204)
def change_account(who: Admin, desk: TheDesk, changed: shapes.Rights) -> None:
    accounts.change(desk, who, changed.principal())


@router.post("/accounts/reset")
def reset_account(who: Admin, desk: TheDesk, name: views.Word) -> shapes.ShownOnce:
    return shapes.ShownOnce(secret=accounts.reset(desk, who, name))


@router.delete("/accounts", status_code=204)
def remove_account(who: Admin, desk: TheDesk, name: views.Word) -> None:
    accounts.remove(desk, who, name)


@router.get("/tokens")
def list_tokens(who: Admin, desk: TheDesk) -> list[shapes.Token]:
    return [
        shapes.Token.model_validate(shapes.Person.fields_of(one) | {"until": until_us and utc_text(until_us)})
        for one, until_us in access.list_tokens(desk.database, who)
    ]


@router.post("/tokens", status_code=201)
def create_token(who: Admin, desk: TheDesk, new: shapes.NewToken) -> shapes.ShownOnce:
    return shapes.ShownOnce(secret=access.create_token(desk.journal, who, new.principal(), new.days))


@router.delete("/tokens", status_code=204)
def revoke_token(who: Admin, desk: TheDesk, name: views.Word) -> None:
    access.revoke_token(desk.journal, who, name)


@router.get("/alerts")
def list_destinations(who: Admin, desk: TheDesk) -> list[shapes.Destination]:
    """Where the caller's fleets' alerts go, and how many are waiting."""
    settings = desk.destinations.values()
    return [
        line for line, to in zip(backlog(desk), settings, strict=True) if not to.fleets or any(map(who.sees, to.fleets))
    ]


@ashore.post("/sites/{site}/invitation", status_code=201)
def invite_site(who: Admin, desk: TheDesk, site: views.Lowered, names: shapes.SiteNames) -> shapes.ShownOnce:
    """A one-time token with which a site enrols, or enrols anew."""
    if not desk.authority:
        raise NotFound("only shore invites sites")
    return shapes.ShownOnce(secret=sites.invite(desk.journal, desk.authority, who, site, **names.model_dump()))


@ashore.put("/sites/{site}", status_code=204)
def describe_site(who: Admin, desk: TheDesk, site: views.Lowered, names: shapes.SiteNames) -> None:
    sites.describe(desk.journal, who, site, **names.model_dump())


@ashore.post("/sites/{site}/revocation", status_code=204)
def revoke_site(who: Admin, desk: TheDesk, site: views.Lowered, given: shapes.Reason) -> None:
    sites.revoke(desk.journal, who, site, given.reason)
