"""keelwatch console: accounts, for whoever can read the store and its key."""

from argparse import Namespace

from keelwatch.cli.output import Exit, emit, say
from keelwatch.cli.shore import read_shore
from keelwatch.cli.shore_admin import administrator
from keelwatch.console import accounts
from keelwatch.console.desk import Desk
from keelwatch.console.shapes import Person
from keelwatch.shore.access import Principal, plain_name
from keelwatch.shore.centre import Centre


def add(options: Namespace) -> Exit:
    say(accounts.create(_desk(options), administrator(), _rights(options)))
    return Exit.OK


def change(options: Namespace) -> Exit:
    accounts.change(_desk(options), administrator(), _rights(options))
    return Exit.OK


def reset(options: Namespace) -> Exit:
    say(accounts.reset(_desk(options), administrator(), options.name))
    return Exit.OK


def remove(options: Namespace) -> Exit:
    accounts.remove(_desk(options), administrator(), options.name)
    return Exit.OK


def list_accounts(options: Namespace) -> Exit:
    for one, ready in accounts.listed(_desk(options), administrator()):
        if options.json:
            emit(Person.fields_of(one) | {"has_password": ready})
        else:
            fleets = ", ".join(one.listed_fleets or ["every fleet"])
            say(f"{one.name}: {one.role} of {fleets}{', no password yet' * (not ready)}")
    return Exit.OK


def _rights(options: Namespace) -> Principal:
    fleets = options.fleet and frozenset(plain_name(fleet, "a fleet's name") for fleet in options.fleet)
    return Principal(options.name, options.role, fleets)


def _desk(options: Namespace) -> Desk:
    if not options.site_file:
        return Desk.ashore(Centre.open(read_shore(options.config)))
    from keelwatch.watch.console import desk_of  # noqa: PLC0415 - the pipeline is slow to import
    from keelwatch.watch.settings import read_site  # noqa: PLC0415

    return desk_of(read_site(options.site_file))
