"""The same questions over REST, gRPC and the command line."""

import csv
import zipfile
from types import SimpleNamespace

import grpc
import pytest

from keelwatch.evidence.record import parse_utc
from tests.fleet.support import Ship, by_grpc, by_rest, picture
from tests.support import keelwatch

NOON_US, HOUR_US = parse_utc("2026-03-01T12:00"), 3600 * 10**6
SENSOR = '=HYPERLINK("x"),\n甲板'


@pytest.fixture(scope="module")
def fleet(shore, tmp_path_factory):
    """Two ships with five heartbeats at noon, a contact at one and a fire at two."""
    ships = [Ship(tmp_path_factory.mktemp("ship"), shore, fleet=name) for name in ("north", "south")]
    for ship in ships:
        ship.append([ship.event("heartbeat", {}, SENSOR, at_us=NOON_US) for _ in range(5)])
        ship.alarm("contact", "warning", at_us=NOON_US + HOUR_US)
        ship.fire = ship.alarm(at_us=NOON_US + 2 * HOUR_US)
        ship.send()
    return SimpleNamespace(ships=ships, sites=[ship.site for ship in ships], token=shore.token())


def by_command(shore, _, query):
    options = [f"--{name}={','.join(value) if isinstance(value, list) else value}" for name, value in query.items()]
    result = shore.command("records", "--json", *options)
    assert result.status == 0, result.err
    return [line["record"] for line in result.lines()], result.err.partition("--cursor ")[2].strip()


@pytest.mark.parametrize("ask", [by_rest, by_grpc, by_command])
def test_records_by_site_time_kind_and_severity_in_pages(shore, fleet, ask):
    def found(**query):
        query, records = {"site": fleet.sites, "limit": 3} | query, []
        while query.get("cursor", True):
            page, query["cursor"] = ask(shore, fleet.token, query)
            records += page
        assert len({record["id"] for record in records}) == len(records)
        return [record["body"].get("kind", "beat") for record in records]

    assert found() == ["fire"] * 2 + ["contact"] * 2 + ["beat"] * 10
    assert found(site=[fleet.sites[0].upper()]) == ["fire", "contact"] + ["beat"] * 5
    assert found(since="2026-03-01T14:00+01:00", until="2026-03-01T14:00") == ["contact"] * 2
    assert found(kind=["Fire", "heartbeat"]) == ["fire"] * 2 + ["beat"] * 10
    assert found(kind=["incident.opened"], severity=["Warning"]) == ["contact"] * 2
    assert found(since="2026-03-02") == []


@pytest.mark.parametrize("query", [{"cursor": "x"}, {"limit": 5000}, {"since": "yesterday"}, {"severity": ["dire"]}])
def test_a_bad_question_is_refused_by_name(shore, fleet, query):
    ((name, value),) = query.items()
    reply, result = shore.get("records", fleet.token, **query), shore.command("records", f"--{name}={value}")
    with pytest.raises(grpc.RpcError) as refusal:
        by_grpc(shore, fleet.token, query)
    assert (reply.status_code in (400, 422), result.status, refusal.value.code().name) == (True, 2, "INVALID_ARGUMENT")
    assert all(name in text for text in (reply.text, result.err, refusal.value.details()))


def test_a_token_sees_its_fleets_alone_and_only_while_it_is_valid(shore, fleet):
    north, (ours, theirs) = shore.token(fleets=frozenset({"north"})), fleet.ships
    assert {record["origin"] for record in by_grpc(shore, north, {})[0]} == {ours.origin}
    assert shore.get("records", north, site=theirs.site).status_code == 404
    assert shore.get("bundle.zip", north, incident=theirs.fire).status_code == 404
    revoked = shore.command("token", "create", "brief").out.strip()
    assert shore.get("sites", revoked).status_code == 200
    shore.command("token", "revoke", "brief")
    for token in ("", "kw_guess", shore.token(days=-1), revoked):
        assert shore.get("records", token).status_code == 401
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            by_grpc(shore, token, {})


def test_csv_holds_every_page_and_a_name_stays_text(shore, fleet, tmp_path):
    site, file = fleet.sites[0], tmp_path / "records.csv"
    assert shore.command("records", "--site", site, "--limit", 2, "--csv", file).status == 0
    assert shore.get("records.csv", fleet.token, site=site).content == file.read_bytes()
    with file.open(encoding="utf-8-sig", newline="") as opened:
        rows = [(row["sensor"], row["incident_kind"], row["severity"]) for row in csv.DictReader(opened)]
    assert rows == [("bow", "fire", "critical"), ("bow", "contact", "warning")] + [(f"'{SENSOR}", "", "")] * 5
    assert shore.command("records", "--csv", file).status == 2, "it never overwrites"


def test_a_bundle_of_a_period_says_that_it_is_partial(shore, fleet, tmp_path):
    reply = shore.get("bundle.zip", fleet.token, site=fleet.sites[0], since="2026-03-01T13:00")
    (bundle := tmp_path / "bundle.zip").write_bytes(reply.content)
    result = keelwatch("log", "verify", bundle, "--trust", shore.trust(tmp_path / "trust.yaml"))
    assert (result.status, "The log holds 7 records. This bundle shows nothing" in result.out) == (3, True)


def test_withheld_positions_are_proved_later(shore, ship, tmp_path):
    ship.routine(2)
    incident = ship.alarm(picture=picture(size=(64, 36)))
    ship.send()
    bundle, later = shore.export(tmp_path / "b.zip", "--incident", incident, "--withhold-positions"), tmp_path / "later"
    with zipfile.ZipFile(bundle) as archive:
        assert not any(b"box" in archive.read(name) or b"JFIF" in archive.read(name) for name in archive.namelist())
    assert keelwatch("log", "disclose", "--shore", shore.file, "--incident", incident, "--out", later).status == 0
    told = later.read_bytes()

    def verified(disclosed):
        later.write_bytes(disclosed)
        return keelwatch("log", "verify", bundle, "--key", ship.key.verifier, "--disclosures", later, "--json")

    assert [verified(text).lines()[0]["positions"] for text in (b"", told, told.replace(b"\n", b"\r\n"))] == [0, 1, 1]
    moved = verified(told.replace(b"[7,7,", b"[8,7,"))
    assert (moved.status, "not the one that was disclosed" in moved.err) == (1, True)
    assert (verified(told.replace(b'"record":"', b'"record":"0')).status, verified(b"7,7").status) == (1, 2)
