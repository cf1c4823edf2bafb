"""Someone else's code reads our format: Go's note and tlog packages."""

import os
import subprocess
from pathlib import Path

import pytest

from keelwatch.store.log import head
from stack.servers import TOOLS
from tests.fleet.support import Ship


@pytest.fixture(scope="module")
def sumdb(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "sumdb"
    environment = os.environ | {"PATH": f"{TOOLS}/go/bin:{os.environ['PATH']}", "CGO_ENABLED": "0"}
    build = ["go", "build", "-buildvcs=false", "-o", program]
    subprocess.run(build, cwd=Path(__file__).with_name("sumdb"), env=environment, check=True)
    return program


def test_go_accepts_our_checkpoints_cosignatures_and_proofs(sumdb, new_shore, tmp_path):
    shore = new_shore()
    ship, kept, incidents = Ship(tmp_path / "ship", shore), [], []
    for count in (0, 2, 3, 55, 960, 1300):  # it passes 1, 4, 8, 64 and 1,025 records
        ship.routine(count)
        incidents += ["--incident", ship.alarm()]
        (file := tmp_path / f"kept{count}").write_bytes(head(ship.database, ship.origin).note)
        kept += ["--kept", file]
    ship.send()

    def checked(bundle):
        (folder,) = bundle.iterdir()
        keys = map(str, (ship.key.verifier, shore.centre.witness.witness))
        done = subprocess.run([sumdb, folder, *keys], capture_output=True, text=True, check=False)
        return done.stdout.split() if done.returncode == 0 else done.stderr

    whole = shore.export(tmp_path / "whole", "--site", ship.site)
    some = shore.export(tmp_path / "some", *incidents, *kept[:-2])  # from a tree in memory
    one = shore.export(tmp_path / "one", *incidents[6:8], *kept[:-2])  # from the stored edges
    assert list(map(checked, (whole, some, one))) == [["2326", "2", *rest] for rest in ("00", "65", "15")]

    for bundle, refusal in ((whole, "another root"), (some, "invalid transparency proof")):
        (records,) = bundle.glob("*/records.jsonl")
        records.write_bytes(records.read_bytes().replace(b"critical", b"info", 1))
        assert refusal in checked(bundle)
    (checkpoint,) = one.glob("*/checkpoint")
    checkpoint.write_bytes(checkpoint.read_bytes().replace(b"\n2326\n", b"\n2325\n"))
    assert "invalid signature" in checked(one)
