import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from keelwatch.simulate.footage import write_footage
from keelwatch.simulate.seascape import Voyage

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail any test that would be skipped")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Side by side, each folder keeps to one worker, and so starts its servers once. The slowest begin first."""
    slowest = ["services", "watch", "deploy", "console", "fleet", "training"]
    items.sort(key=lambda item: [*slowest, item.path.parent.name].index(item.path.parent.name))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"nothing may skip: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("KEELWATCH_DATA"):
        pytest.skip("KEELWATCH_DATA does not name the folder of real pictures, clips and test vectors")
    directory = Path(os.environ["KEELWATCH_DATA"]).resolve()
    assert directory.is_dir(), f"KEELWATCH_DATA={directory} is not a directory"
    return directory


@pytest.fixture(scope="session")
def fire_clip(tmp_path_factory):
    """Ten simulated seconds of a ship that catches fire after two."""
    path = tmp_path_factory.mktemp("footage") / "fire.mp4"
    write_footage(path, Voyage(size_wh=(640, 360), seconds=10, fps=5, fire_at_s=2))
    return path
