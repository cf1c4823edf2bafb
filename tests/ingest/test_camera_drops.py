import pytest

from keelwatch.ingest.camera_drops import DropMonitor


def simulate_drops(interval_s, lost_s, until_s):
    """Return `is_unstable` for each of 900 seconds, with drops until `until_s`."""
    monitor = DropMonitor(offline_s=10)
    states = []
    for now_s in range(900):
        if 0 < now_s <= until_s and now_s % interval_s == 0:
            monitor.record_drop(now_s, lost_s)
        states.append(monitor.is_unstable(now_s))
    return states


@pytest.mark.parametrize(("interval_s", "lost_s", "expected_s"), [(2, 0.5, 20), (13, 0.9, 130), (50, 4, 150)])
def test_repeated_drops_are_one_fault_that_ends_after_them(interval_s, lost_s, expected_s):
    states = simulate_drops(interval_s, lost_s, until_s=600)
    first_s = states.index(True)
    assert first_s == expected_s
    assert all(states[first_s:600])
    assert not any(states[720:])


@pytest.mark.parametrize(("interval_s", "lost_s"), [(30, 0.5), (300, 9)])
def test_occasional_drops_are_no_fault(interval_s, lost_s):
    assert not any(simulate_drops(interval_s, lost_s, until_s=900))
