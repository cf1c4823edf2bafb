"""A smouldering container and a second fire, from the readings to the webhook."""

from keelwatch.simulate.hold_files import layout_yaml
from stack.servers import wait_until
from tests.thermal.support import BLIND, LAYOUT, snapshots
from tests.thermal.test_hidden_fires import LONG_AGO_S, write_readings


def test_a_container_that_already_smoulders_and_a_second_fire_reach_the_webhook(watch, webhook, tmp_path):
    second_slot = "060704"
    series = snapshots(20, slot=BLIND, other_fires=((second_slot, 1200),), power_w=20e3, ignition_s=LONG_AGO_S)
    (tmp_path / "layout.yaml").write_text(layout_yaml(LAYOUT))
    (tmp_path / "readings").mkdir()
    write_readings(tmp_path / "readings/1.csv", series[:4])
    watch(
        holds={"bay 6": {"layout": "layout.yaml", "readings": "readings"}},
        alerts={"bridge": {"webhook": {"url": webhook.url}}},
    )
    (opened,) = wait_until(lambda: webhook.alerts(type="incident.opened", kind="hold_fire"), "the alarm", 60)
    assert BLIND in opened["text"]

    write_readings(tmp_path / "readings/2.csv", series[4:])
    (updated,) = wait_until(lambda: webhook.alerts(type="incident.updated", kind="hold_fire"), "the second fire", 60)
    assert BLIND in updated["text"]
    assert second_slot in updated["text"]
