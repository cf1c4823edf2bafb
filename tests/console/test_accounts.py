import re
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, update

from keelwatch.store.console_schema import account_links, accounts, allowances, sessions
from tests.console.support import PASSWORD, Office, Visitor
from tests.support import keelwatch


def expire(office, table):
    with office.desk.database.writing("test") as connection:
        connection.execute(update(table).values(expires_at_us=1))


def test_the_first_link_makes_one_administrator_and_no_more(new_office):
    first, second = new_office(), new_office()
    links, visitor = [re.search(r"http\S+", office.said[0])[0] for office in (first, second)], Visitor(first.url)
    assert visitor.sign_in("admin", "admin").status_code == 401
    assert "12 characters" in visitor.accept(links[0], "Ånne", "short").text
    cookie = visitor.accept(links[0], " Ånne ", "Påssword of Ånne").headers["set-cookie"].lower()
    assert "httponly" in cookie and "samesite=strict" in cookie
    assert (visitor.api("me")["name"], visitor.api("me")["role"]) == ("ånne", "admin")
    assert [Visitor(first.url).accept(link, "other").status_code for link in links] == [401, 401]
    assert "key=" not in new_office().said[0]
    assert (
        Visitor(second.url).sign_in(*(unicodedata.normalize("NFD", t) for t in ("ÅNNE", "Påssword of Ånne"))).is_success
    )
    with first.desk.database.reading() as connection:
        assert connection.scalar(select(accounts.c.password)).startswith("$argon2id$")
        assert next(iter(visitor.cookies.values())) not in str(connection.execute(select(sessions)).all())


def test_replicas_share_sessions_and_count_guesses_together(world):
    first = world.office
    second = Office(first.folder, "replica.yaml", **world.settings).start()
    try:
        person, elsewhere = first.person(), Visitor(second.url)
        elsewhere.cookies = person.cookies
        assert elsewhere.api("me")["name"] == person.name
        with ThreadPoolExecutor(8) as pool:
            guesses = pool.map(lambda office: Visitor(office.url).sign_in(person.name, "guess"), [first, second] * 4)
        assert sorted(reply.status_code for reply in guesses) == [401] * 5 + [429] * 3
        assert Visitor(second.url).sign_in(person.name).status_code == 429
        assert Visitor(second.url).sign_in(world.admin.name).is_success
        expire(first, allowances)
        assert Visitor(second.url).sign_in(person.name).is_success
        person.post("/auth/sign-out")
        assert elsewhere.get("/api/v1/me").status_code == 401
    finally:
        second.stop()


def test_links_and_sessions_expire(new_office):
    office = new_office()
    admin = office.person("admin")
    link = admin.post("/api/v1/accounts", json={"name": "late", "role": "operator"}).json()["secret"]
    expire(office, account_links), expire(office, sessions)
    assert (Visitor(office.url).accept(link).status_code, admin.get("/api/v1/me").status_code) == (401, 401)


@pytest.mark.parametrize(
    ("method", "path", "signs_in"),
    [("PUT", "accounts", True), ("POST", "accounts/reset", False), ("DELETE", "accounts", False)],
)
def test_any_change_to_an_account_signs_it_out_and_is_on_record(world, method, path, signs_in):
    person = world.office.person()
    change = (
        {"json": {"name": person.name, "role": "auditor"}} if method == "PUT" else {"params": {"name": person.name}}
    )
    world.admin.request(method, f"/api/v1/{path}", **change).raise_for_status()
    body = world.admin.api("records", kind="action", limit=1)["records"][0]["record"]["body"]
    assert (body["by"], body["name"]) == (world.admin.name, person.name)
    assert person.get("/api/v1/me").status_code == 401
    assert person.sign_in(person.name).is_success == signs_in


def test_an_administrator_cannot_widen_their_reach_or_lock_themselves_out(world):
    admin, person = world.office.person("admin", "south"), world.office.person("operator", "south")
    for method, path, name in (
        ("POST", "accounts", "wide"),
        ("PUT", "accounts", person.name),
        ("POST", "tokens", "wide"),
    ):
        assert admin.request(method, f"/api/v1/{path}", json={"name": name, "role": "admin"}).status_code == 403
    assert admin.post("/api/v1/accounts/reset", params={"name": world.admin.name}).status_code == 404
    assert admin.delete("/api/v1/accounts", params={"name": admin.name}).status_code == 400
    forged = {"name": "root (command line)", "role": "operator", "fleets": ["south"]}
    assert admin.post("/api/v1/accounts", json=forged).status_code == 400


def test_a_new_password_needs_the_old_one_and_ends_other_sessions(world):
    person, elsewhere, new = world.office.person(), Visitor(world.office.url), "quite another password"
    elsewhere.sign_in(person.name)
    assert person.post("/api/v1/me/password", json={"old": "wrong", "new": new}).status_code == 400
    person.post("/api/v1/me/password", json={"old": PASSWORD, "new": new}).raise_for_status()
    assert (person.get("/api/v1/me").status_code, elsewhere.get("/api/v1/me").status_code) == (200, 401)
    assert [elsewhere.sign_in(person.name, password).status_code for password in (PASSWORD, new)] == [401, 204]


def test_the_command_line_manages_accounts(new_office):
    office = new_office()
    visitor, account = Visitor(office.url), lambda *words: keelwatch("account", *words, "--config", office.file)
    visitor.accept(account("add", "Kim", "--role", "operator", "--fleet", "north").out.strip()).raise_for_status()
    assert (account("add", "kim", "--role", "admin").status, account("change", "kim", "--role", "auditor").status) == (
        2,
        0,
    )
    assert account("list", "--json").lines() == [
        {"name": "kim", "role": "auditor", "fleets": None, "has_password": True}
    ]
    assert visitor.accept(account("reset", "kim").out.strip(), password="the second password").is_success
    assert (account("remove", "kim").status, account("list").out) == (0, "")
