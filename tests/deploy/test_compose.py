"""Compose reads the file; with no engine here, the sandbox runs what it read."""

import json
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
import yaml

from keelwatch.cli.arguments.service import SERVICES, WATCH_SERVICES, WATCHDOG_SERVICE
from stack.servers import wait_until
from tests.deploy.sandbox import incidents_ashore
from tests.deploy.support import CHART, KUBE, ROOT, attempt

# A new volume takes the owner and mode that its first mount point has in the image.
IN_THEIR_IMAGES = {"/var/lib/kafka/data": 1000, "/var/lib/postgresql/data": 999, "/data": 65532}


@pytest.fixture(scope="module")
def services():
    read = attempt(KUBE / "docker-compose", "--file", ROOT / "deploy/compose/compose.yaml", "config", "--format=json")
    assert (read.returncode, read.stderr) == (0, "")
    return json.loads(read.stdout)["services"]


def test_it_is_confined_and_uses_the_charts_images(services):
    assert set(services) >= {*SERVICES, *WATCH_SERVICES, WATCHDOG_SERVICE}
    assert all(service["read_only"] and service["cap_drop"] == ["ALL"] for service in services.values())
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    assert {name for name, service in services.items() if "site-key" in repr(service["volumes"])} == {
        "secrets",
        "signer",
    }
    values, chart = (yaml.safe_load((CHART / name).read_text()) for name in ("values.yaml", "Chart.yaml"))
    assert services["shore"]["image"] == f"{values['image']['repository']}:{chart['appVersion']}"
    assert all(services[name]["image"] == values["components"][name]["image"] for name in ("kafka", "postgres"))


def test_it_carries_a_fire_clip_to_shore(services, sandbox, fire_clip):
    volumes, running, hosts = {}, {}, {name: sandbox.host(name) for name in services}

    def source(mount):
        if mount["type"] == "bind":
            return Path(mount["source"])
        owner, mode = IN_THEIR_IMAGES.get(mount["target"], 0), 0o1777 if mount["target"] == "/var/tmp" else 0o755
        return volumes.setdefault(mount["source"], sandbox.directory(owner, owner, mode))

    def start(name):
        service = services[name]
        mounts = [(source(mount), mount["target"], mount.get("read_only")) for mount in service["volumes"]]
        running[name] = sandbox.container(
            name,
            hosts[name],
            service["image"],
            command=service["entrypoint"],
            args=service["command"] or (),
            mounts=[*mounts, (sandbox.directory(), "/tmp", False), (fire_clip, "/clip.mp4", True)],
            user=service.get("user"),
            directory=service.get("working_dir"),
        ).start()

    def settle(name):
        if check := services[name].get("healthcheck"):
            if "readyz" in check["test"][-1]:  # cheaper to wait on than the check itself
                running[name].await_ready(lambda: sandbox.get(hosts[name], 9090, "/readyz"))
            running[name].await_ready(lambda: running[name].attempt(*check["test"][1:]).returncode == 0)
        else:
            running[name].finish()

    order = TopologicalSorter({name: service.get("depends_on", ()) for name, service in services.items()})
    order.prepare()
    while wave := order.get_ready():
        for step in (start, settle, order.done):
            for name in wave:
                step(name)

    credentials = ("--token-file", "/run/keelwatch/tokens/local", "--ca", "/run/keelwatch/ingest/tls.crt")
    running["ingest"].execute("keelwatch", "push", "/clip.mp4", *credentials)
    wait_until(lambda: "fire" in running["site"].log.read_text().lower(), "the alarm aboard", 300)
    wait_until(lambda: any("fire" in incident["kind"] for incident in incidents_ashore(running["shore"])), "the alarm")

    key = (volumes["site-key"] / "signing.key").read_bytes()
    start("secrets")
    settle("secrets")
    assert (volumes["site-key"] / "signing.key").read_bytes() == key
