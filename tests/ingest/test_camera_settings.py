import pytest

from keelwatch.ingest.camera_settings import CameraSettings


@pytest.mark.parametrize(
    ("settings", "expected_s"),
    [
        ({}, 600),
        ({"quiet_s": None}, 600),
        ({"kind": "satellite"}, 172800),
        ({"kind": "satellite", "quiet_s": "30"}, 30),
        ({"quiet_s": "Never"}, None),
    ],
)
def test_a_directory_that_gets_no_file_is_a_fault_unless_disabled(settings, expected_s):
    assert CameraSettings(folder=".", **settings).quiet_s == expected_s
