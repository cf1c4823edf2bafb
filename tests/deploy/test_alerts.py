"""Each rule fires on its fault and on nothing else, by Prometheus's own evaluation."""

import pytest
import yaml

from tests.deploy.support import CHART, PROMETHEUS, run

STAGES = ("site", "watchdog", "ingest", "dehaze", "detect", "dri", "incidents", "signer")
CALM = {
    "site": {
        **{f'{metric}{{component="{stage}"}}': "1x70" for stage in STAGES for metric in ("up", "keelwatch_ready")},
        'keelwatch_lag_messages{topic="events"}': "5x70",
        'keelwatch_lag_messages{topic="stills"}': "5000x70",
        'keelwatch_dropped_frames_total{stage="detect"}': "0+1x70",
        'keelwatch_sensors_faulty{origin="a"}': "0x70",
        'keelwatch_uplink_silent_seconds{origin="a"}': "60x70",
        'keelwatch_dead_letters_total{stage="dri"}': "3x70",
        'keelwatch_refused_calls_total{status="UNAUTHENTICATED"}': "0+1x70",
    },
    "shore": {
        **{f'{metric}{{instance="{name}"}}': "1x70" for name in "ab" for metric in ("up", "keelwatch_shore_ready")},
        'keelwatch_shore_new_incidents{severity="critical"}': "0x70",
        'keelwatch_shore_new_incidents{severity="info"}': "9x70",
        'keelwatch_shore_sites{state="conflict"}': "0x70",
        'keelwatch_shore_sites{state="silent"}': "0x70",
        'keelwatch_shore_sites{state="reporting"}': "5x70",
        'keelwatch_shore_conflicts_total{kind="fork"}': "0x70",
        'keelwatch_shore_certificate_seconds{instance="a"}': "5000000x70",
        'keelwatch_shore_unpublished_seconds{instance="a"}': "60x70",
    },
}
VANISHES = "1x10 stale"
FAULTS = {
    "site": [
        ({}, ""),
        ({'keelwatch_ready{component="dri"}': "0x70"}, "WatchStopped WorkerDown"),
        ({'keelwatch_ready{component="ingest"}': VANISHES, 'up{component="ingest"}': VANISHES}, "WatchStopped"),
        ({'keelwatch_ready{component="signer"}': "_", 'up{component="signer"}': "_"}, "WatchStopped"),
        ({'up{component="dri",instance="second"}': "0x70"}, "WorkerDown"),
        ({'keelwatch_lag_messages{topic="events"}': "2000x70"}, "AlarmsLate"),
        ({'keelwatch_dropped_frames_total{stage="detect"}': "0+60x70"}, "FramesDropped"),
        ({'keelwatch_sensors_faulty{origin="a"}': "1x70"}, "SensorFault"),
        ({'keelwatch_uplink_silent_seconds{origin="a"}': "0+60x70"}, "UplinkDown"),
        ({'keelwatch_dead_letters_total{stage="dri"}': "0x40 1x30"}, "DeadLetters"),
        ({'keelwatch_refused_calls_total{status="UNAUTHENTICATED"}': "0+60x70"}, "CallsRefused"),
    ],
    "shore": [
        ({}, ""),
        ({'keelwatch_shore_ready{instance="a"}': "0x70"}, "ShoreReplicaDown"),
        ({f'keelwatch_shore_ready{{instance="{name}"}}': VANISHES for name in "ab"}, "ShoreDown"),
        ({'keelwatch_shore_new_incidents{severity="critical"}': "1x70"}, "AlarmUnanswered"),
        ({'keelwatch_shore_conflicts_total{kind="fork"}': "0x40 1x30"}, "LogConflict"),
        ({'keelwatch_shore_sites{state="conflict"}': "1x70"}, "LogConflict"),
        ({'keelwatch_shore_sites{state="silent"}': "2x70"}, "SitesSilent"),
        (
            {'keelwatch_shore_sites{state="silent"}': "5x70", 'keelwatch_shore_sites{state="reporting"}': "0x70"},
            "FleetSilent SitesSilent",
        ),
        ({'keelwatch_shore_certificate_seconds{instance="a"}': "86400x70"}, "CertificateExpiring"),
        ({'keelwatch_shore_unpublished_seconds{instance="a"}': "86400x70"}, "CheckpointsUnpublished"),
    ],
}


@pytest.mark.parametrize("profile", FAULTS)
def test_each_rule_fires_on_its_fault_alone(profile, tmp_path):
    rules, cases = CHART / f"files/alerts-{profile}.yaml", []
    for fault, alerts in FAULTS[profile]:
        series = [
            {"series": name.replace("{", f'{{job="keelwatch-{profile}",'), "values": values}
            for name, values in (CALM[profile] | fault).items()
        ]
        firing = [{"labels": f'{{alertname="Keelwatch{name}"}}', "value": 1} for name in alerts.split()]
        check = {"expr": 'max by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "65m", "exp_samples": firing}
        cases.append({"name": str(fault), "interval": "1m", "input_series": series, "promql_expr_test": [check]})
    (tmp_path / "cases.yaml").write_text(yaml.safe_dump({"rule_files": [str(rules)], "tests": cases}))
    run(PROMETHEUS / "promtool", "test", "rules", tmp_path / "cases.yaml")
    tried = {f"Keelwatch{name}" for _, alerts in FAULTS[profile] for name in alerts.split()}
    assert tried == {rule["alert"] for rule in yaml.safe_load(rules.read_text())["groups"][0]["rules"]}
