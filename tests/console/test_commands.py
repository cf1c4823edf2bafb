import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from stack.servers import HOST, fetch, free_port, wait_until
from tests.console.support import Vessel, Visitor
from tests.fleet.support import on_postgres
from tests.support import COMMAND, keelwatch


@pytest.fixture(scope="module", autouse=True)
def demo(request, tmp_path_factory):
    """Its story is mostly waiting, so it goes on beside the other tests."""
    if not any("demo" in item.name for item in request.session.items):
        yield None
        return
    folder = tmp_path_factory.mktemp("demo")
    with (log := folder / "log").open("wb") as file:
        words = ["demo", "--once", "--port", str(free_port())]
        process = subprocess.Popen([*COMMAND, *words], stdout=file, stderr=file, cwd=folder)
    try:
        wait_until(lambda: "key=" in log.read_text() or process.poll(), "the link")
        visitor = Visitor((link := re.search(r"http\S+", log.read_text())[0]).partition("/#")[0])
        visitor.accept(link, "guest").raise_for_status()
        yield process, log, visitor.api("fleet")
    finally:
        process.kill()


def test_a_watch_goes_on_when_its_console_cannot_listen(command, tmp_path, world):
    (tmp_path / "inbox").mkdir()
    site = {"cameras": {"deck": {"folder": "inbox"}}, "console": {"listen": f"{HOST}:{world.office.web_port}"}}
    (tmp_path / "site.yaml").write_text(yaml.safe_dump(site))
    process, log = command("run", "site.yaml")
    wait_until(lambda: "Watching" in log.read_text() or process.poll(), "the watch")
    process.terminate()
    assert process.wait(60) == 0 and "goes on without its console: cannot listen" in log.read_text()


def test_shore_serves_the_console_over_tls(command, tmp_path, tls):
    port = free_port()
    api, uplink = {"listen": f"{HOST}:{port}", "tls": tls}, {"listen": f"{HOST}:{free_port()}"}
    (tmp_path / "shore.yaml").write_text(yaml.safe_dump({"keys": "k", "store": "s", "api": api, "uplink": uplink}))
    keelwatch("shore", "setup", "--config", tmp_path / "shore.yaml")
    process, log = command("shore", "--health", f"{HOST}:{(health := free_port())}")
    wait_until(lambda: ("key=" in log.read_text() and fetch(health, "/readyz")[0] == 200) or process.poll(), "shore")
    visitor = Visitor(f"https://{HOST}:{port}")
    assert "Secure" in visitor.accept(re.search(r"https\S+", log.read_text())[0], "first").headers["set-cookie"]
    assert "script-src 'self';" in visitor.get("/").headers["content-security-policy"]
    with visitor.stream("GET", "/api/v1/events"):  # an open stream must not hold up the stop
        process.terminate()
        assert process.wait(60) == 0


@pytest.mark.parametrize(
    ("console", "named"),
    [
        ({"url": "http://example.com"}, "expected https"),
        ({"url": "https://example.com/keelwatch"}, "no path"),
        ({"escalation": {"critcal_s": 5}}, "did you mean critical_s"),
        (
            {
                "oidc": {
                    "issuer": "https://example.com",
                    "client_id": "a",
                    "client_secret_file": "b",
                    "grants": {"a": {"role": "admin"}},
                }
            },
            "oidc needs url",
        ),
        ({"alerts": {"a": {"email": {"host": "example.com", "sender": "a@example.com", "to": "Desk"}}}}, "email.to"),
        (
            {
                "alerts": {
                    "a": {
                        "email": {
                            "host": "example.com",
                            "sender": "a@b",
                            "to": "a@b",
                            "username": "u",
                            "security": "none",
                        }
                    }
                }
            },
            "needs security",
        ),
    ],
)
def test_bad_settings_are_named(tmp_path, console, named):
    (file := tmp_path / "shore.yaml").write_text(yaml.safe_dump({"keys": "k", "store": "s", "console": console}))
    result = keelwatch("shore", "check", "--config", file)
    assert result.status == 2 and named in result.err


def test_schemathesis_finds_no_server_error(new_office, postgres, tmp_path):
    office = new_office(**on_postgres(postgres, "fuzzed"))
    ship = Vessel(tmp_path / "ship", office, "polaris")
    fire = ship.fire()
    ship.situate()
    ship.send()
    digest = office.program().api("incident", id=fire)["media"][0]["digest"]
    known = {"site": "polaris", "id": fire, "digest": digest, "camera": "deck"}
    settings = ["[parameters]", "for_s = 0"]
    for name, value in known.items():  # half of the requests get past the look-up
        settings.insert(2, f'{name} = {{ dictionary = "{name}", probability = 0.5 }}')
        settings += [f"[dictionaries.{name}]", f'values = ["{value}"]']
    (tmp_path / "schemathesis.toml").write_text("\n".join(settings))
    options = ["--checks", "not_a_server_error,response_schema_conformance", "--phases", "coverage,fuzzing"]
    options += ["--max-examples", "5", "--seed", "1", "--request-timeout", "120", "--suppress-health-check", "all"]
    options += ["--header", f"Authorization: Bearer {office.token('admin')}", "--no-color"]
    fuzzer = [Path(sys.executable).with_name("schemathesis"), "run", f"{office.url}/api/v1/openapi.json", *options]
    done = subprocess.run(fuzzer, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert int(re.search(r"(\d+) generated", done.stdout)[1]) > 500


def test_the_demo_tells_its_whole_story_on_the_real_pipeline(demo):
    process, log, fleet = demo
    assert [ship["name"] for ship in fleet] == ["Aurora", "Borealis", "Castor"]
    assert process.wait(700) == 0, log.read_text()
    told = log.read_text()
    story = ("Aurora: Fire", "Borealis: Contact without AIS", "Castor: Silent", "Castor: Fire in the hold", "220106")
    assert all(line in told for line in story) and "Traceback" not in told
    assert len(re.findall("^(VERIFIED|GENUINE)", told, re.MULTILINE)) >= 4
