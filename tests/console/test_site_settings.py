"""The `console` setting of a site file."""

import socket

import pytest

from keelwatch.watch.settings import read_site
from stack.servers import HOST
from tests.support import keelwatch


def write_site_file(directory, console_text):
    (directory / "inbox").mkdir()
    path = directory / "site.yaml"
    path.write_text(f"cameras: {{deck: {{folder: inbox}}}}\n{console_text}\n")
    return path


@pytest.mark.parametrize("console_text", ["console:", "console:\n  # listen: 127.0.0.1:1", "console: {}"])
def test_empty_console_setting_uses_default_address(tmp_path, console_text):
    assert read_site(write_site_file(tmp_path, console_text)).console.listen == "127.0.0.1:8090"


def test_absent_console_setting_disables_console(tmp_path):
    assert read_site(write_site_file(tmp_path, "")).console is None


def test_check_names_console_port_in_use(tmp_path):
    with socket.create_server((HOST, 0)) as listener:
        address = f"{HOST}:{listener.getsockname()[1]}"
        site_file = write_site_file(tmp_path, f"console: {{listen: '{address}'}}")
        result = keelwatch("check", site_file)
    assert result.status == 2
    assert f"FAILED console: cannot listen on {address}: Address already in use" in result.out
    assert keelwatch("check", site_file).status == 0
