"""What an earlier release stored must open whole, for ever."""

import contextlib
import sqlite3

from sqlalchemy import select

from keelwatch.runtime.embedded import Recorder
from keelwatch.runtime.site_store import SiteStore
from keelwatch.store import schema
from tests.support import KEY, event, exported_records, keelwatch, records_in


def files_of(bundle):
    return {file.relative_to(bundle): file.read_bytes() for file in bundle.rglob("*") if file.is_file()}


def test_its_bundle_still_verifies(released):
    assert keelwatch("log", "verify", released / "bundle", "--key", KEY.verifier).status == 0


def test_its_store_migrates_and_exports_the_same_bytes(released):
    with contextlib.closing(sqlite3.connect(released / "store/log.sqlite")) as connection:
        assert connection.execute("SELECT version_num FROM alembic_version").fetchall() == [("0001",)]
    assert len(exported_records(released / "store", released / "again")) == 10
    assert files_of(released / "again") == files_of(released / "bundle")
    assert keelwatch("log", "audit", "--store", released / "store").status == 0
    database = SiteStore.open(released / "store", create=False).database
    with database.reading() as connection:
        listed = connection.execute(select(schema.incidents.c["sensor", "kind", "severity"])).all()
    assert database.revision() == schema.REVISION
    assert sorted(listed) == [("fire.mp4", "vessel_fire", "critical"), ("skrå.jpg", "vessel_fire", "critical")]


def test_its_log_grows_from_where_it_stood(released):
    store = SiteStore.open(released / "store", create=False)
    recorder = Recorder(store.database, store.key())
    recorder.take([event(1)])
    recorder.flush()
    assert exported_records(store.folder, released / "grown")[:-1] == records_in(released / "bundle")
    (trust := released / "trust.yaml").write_text(f"sites: ['{KEY.verifier}']\ncheckpoints: [bundle]\n")
    result = keelwatch("log", "verify", released / "grown", "--trust", trust)
    assert (result.status, "The first 10 records are unchanged" in result.out) == (0, True)
