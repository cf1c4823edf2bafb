"""`keelwatch run` with a hold and an uplink."""

import contextlib

from keelwatch.simulate.hold_files import write_hold
from stack.servers import HOST, free_port, wait_until
from tests.fleet.support import Shore
from tests.support import exported_records, keelwatch


def test_a_hold_fire_reaches_the_crew_and_shore_and_outlives_kill_9(watch, webhook, tmp_path):
    hold = write_hold(tmp_path / "hold")
    with contextlib.ExitStack() as running:
        running.callback((shore := Shore(tmp_path / "shore")).stop)
        (tmp_path / "invitation").write_text(shore.start().invite("ship"))
        site = watch(
            holds={
                "bay 22": {"layout": "hold/layout.yaml", "stowage": "hold/stowage.edi", "readings": "hold/readings"}
            },
            uplink={"shore": shore.address, "token_file": "invitation", "kbit_s": 10_000},
            alerts={"bridge": {"webhook": {"url": webhook.url}}},
        )
        assert keelwatch("check", site.file).status == 0
        wait_until(lambda: site.situation().get("holds"), "the hold's first poll")
        readings = hold.play(24)
        for _ in range(14):
            next(readings)
        opened = site.await_record("bay 22", "incident.opened", kind="hold_fire")
        assert opened["body"]["slot"] == hold.slot
        (told,) = wait_until(lambda: webhook.alerts(type="incident.opened", kind="hold_fire"), "the alert")
        assert hold.container in told["text"]
        (ashore,) = wait_until(lambda: shore.incidents("ship"), "the alarm ashore")
        assert ashore.id == opened["incident"]
        wait_until(lambda: site.situation()["holds"].get("bay 22", {}).get("fire"), "the hold in the situation")

        site.kill()
        site.start().await_record("storage", "heartbeat", 2, state="started")
        updates = len(site.records("bay 22", "incident.updated"))
        list(readings)
        assert site.await_record("bay 22", "incident.updated", updates + 1)["incident"] == opened["incident"]
        assert site.stop() == 0
    records = exported_records(site.store, tmp_path / "bundle")
    assert [r["id"] for r in records if r["kind"] == "incident.opened" and r["sensor"] != "watchdog"] == [opened["id"]]


def test_a_broken_layout_and_a_missing_invitation_are_faults_until_mended(watch, tmp_path):
    hold = write_hold(tmp_path / "hold")
    layout = hold.layout.read_text()
    hold.layout.write_text(layout.replace("tiers", "teirs"))
    site = watch(
        holds={"hold": {"layout": "hold/layout.yaml", "readings": "hold/readings"}},
        uplink={"shore": f"{HOST}:{free_port()}"},
    )
    assert "teirs" in site.await_record("hold", "incident.opened")["body"]["reason"]
    assert "not enrolled" in site.await_record("uplink", "incident.opened")["body"]["reason"]
    hold.layout.write_text(layout)
    site.await_record("hold", "incident.cleared")
