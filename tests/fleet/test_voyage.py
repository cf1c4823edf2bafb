from keelwatch.store.log import stored_records
from tests.fleet.voyage import BACKLOG
from tests.support import keelwatch


def test_an_alarm_is_ashore_within_ten_seconds_of_the_link_returning(voyage):
    outages = voyage[2]
    assert [round(outage["alarm_s"], 1) for outage in outages if outage["alarm_s"] > 10] == []
    for outage in outages:
        assert outage["copied"] < BACKLOG / 20
        assert (outage["proof"].problem, outage["proof"].witnessed) == (None, outage["proof"].records)


def test_the_backlog_arrives_whole_and_once_across_restarts_of_both_ends(voyage, tmp_path):
    shore, ship, _ = voyage
    ours, theirs = (stored_records(database, ship.origin, 2**62) for database in (ship.database, shore.centre.database))
    assert all(one == other for one, other in zip(ours, theirs, strict=True))
    bundle = shore.export(tmp_path / "bundle", "--site", ship.site)
    (verdict,) = keelwatch("log", "verify", bundle, "--trust", shore.trust(tmp_path / "trust.yaml"), "--json").lines()
    assert (verdict["status"], verdict["records"], verdict["witnessed"]) == ("verified", ship.size, ship.size)
    assert (verdict["pictures"], ship.size > BACKLOG) == (3, True)
    assert {one.kind for one in shore.incidents(ship.site)} == {"fire"}
