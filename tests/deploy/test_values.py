"""What the chart renders, and what it refuses."""

import base64
import re

import pytest
import yaml

from keelwatch.cli.arguments.service import SERVICES, WATCH_SERVICES, WATCHDOG_SERVICE
from keelwatch.cli.shore import read_shore
from keelwatch.services.config import read_config
from tests.deploy.policies import End, allowed
from tests.deploy.support import ROOT, SHORE_FULL, SHORE_TRIAL, SITE_FULL, SITE_TRIAL, of_kind, pods, rendered, template


@pytest.fixture(scope="module")
def site():
    return rendered(SITE_FULL)


@pytest.fixture(scope="module")
def shore():
    return rendered(SHORE_FULL)


def named(objects, kind, name):
    return next(found for found in of_kind(objects, kind) if found["metadata"]["name"] == f"watch-{name}")


def settings_in(objects, folder):
    for name, content in named(objects, "Secret", "settings")["data"].items():
        (folder / name).write_bytes(base64.b64decode(content))
    return folder


def holders(objects, secret):
    return {name for name, pod in pods(objects).items() if f"'{secret}'" in repr(pod["spec"]["volumes"])}


@pytest.mark.parametrize(
    ("values", "change", "name"),
    [
        ({}, "trial=true", "profile"),
        (SHORE_TRIAL, "profile=ship", "profile"),
        (SHORE_TRIAL, "trail=true", "trail"),
        (SHORE_TRIAL, "trial=yes", "trial"),
        (SHORE_TRIAL, "trial=false", "postgres.host"),
        (SHORE_TRIAL, "trial=false", "s3.bucket"),
        (SHORE_TRIAL, "postgres.database=mine", "postgres.host"),
        (SHORE_TRIAL, "image.repository=keelwatch:1", "image.repository"),
        (SHORE_TRIAL, "uplink.service.port=99999", "uplink.service.port"),
        (SHORE_TRIAL, "uplink.service.type=LoadBalancer", "uplink.hosts"),
        (SHORE_TRIAL, "uplink.ingress.enabled=true", "uplink.hosts"),
        (SHORE_TRIAL, "console.ingress.enabled=true,console.host=a.example.com", "networkPolicy.proxies"),
        (SHORE_TRIAL, "console.host=https://a.example.com", "console.host"),
        (SHORE_TRIAL, "monitoring.prometheus=true", "networkPolicy.monitors"),
        (SHORE_TRIAL, "components.shore.replicas=0", "components.shore.replicas"),
        (SHORE_TRIAL, "components.shore.resources.limits.memory=2GB", "components.shore.resources.limits.memory"),
        (SHORE_TRIAL, "triton.enabled=true", "triton"),
        (SHORE_TRIAL, "settings.api.listen=0.0.0.0:80", "settings.api.listen"),
        (SHORE_TRIAL, "settings.holder.webhook.secret_file=/secrets/a/b", "settings.holder.webhook.secret_file"),
        (SHORE_FULL, "postgres.app.user=owner", "postgres.app.user"),
        (SHORE_FULL, "postgres.app.password=secret", "password"),
        (SHORE_FULL, "postgres.sslmode=prefer", "postgres.sslmode"),
        (SHORE_FULL, "console.host=uplink.example.com", "console.host"),
        (SHORE_TRIAL, "profile=site", "sites"),
        (SITE_TRIAL, "sites.Fleet/Aurora.name=A", "sites.Fleet/Aurora"),
        (SITE_TRIAL, "sites.fleet/aurora.key_file=/tmp/key", "sites.fleet/aurora.key_file"),
        (SITE_TRIAL, "components.site.replicas=2", "components.site"),
        (SITE_TRIAL, "components.detect.replicas=7", "components.detect.replicas"),
        (SITE_TRIAL, "kafka.partitions=0", "kafka.partitions"),
        (SITE_TRIAL, "settings.kafka.partitions=3", "settings.kafka.partitions"),
        (SITE_TRIAL, "triton.gpus=1", "triton.gpus"),
        (SITE_TRIAL, "autoscaling.enabled=true", "networkPolicy.autoscalers"),
        (SITE_TRIAL, r"files.services\.yaml=x", "files.services.yaml"),
        (SITE_FULL, "kafka.servers={kafka}", "kafka.servers"),
        (SITE_FULL, "kafka.servers={kafka:99999}", "kafka.servers"),
        (SITE_FULL, "kafka.sasl.secret=", "kafka.sasl"),
        (SITE_FULL, "kafka.tls=false", "kafka.tls"),
        (SITE_FULL, "autoscaling.maxReplicas=7", "autoscaling.maxReplicas"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, change, name):
    refused = template(values, "--set", change)
    assert refused.returncode == 1
    assert re.search(rf"[\s'/]{name}[':/]", refused.stderr), refused.stderr  # a dot also matches the schema's slash


def test_the_services_read_their_settings(site, tmp_path):
    config = read_config(settings_in(site, tmp_path) / "services.yaml")
    assert (config.analysis.dehaze, config.kafka.replicas, config.triton.timeout_s) == ("off", 3, 20)
    assert config.site("port/north").uplink.kbit_s == 2_000_000
    assert config.site("fleet/aurora").holds["one"].layout.read_text() == "# a layout\n"
    assert config.kafka.prefix == "default-watch"
    assert set(pods(site)) == {*SERVICES, *WATCH_SERVICES, WATCHDOG_SERVICE, "triton", "setup", "secrets"}

    def mounted(component):
        volumes = (volume["projected"] for volume in pods(site)[component]["spec"]["volumes"] if "projected" in volume)
        return {f"/run/keelwatch/{i['path']}" for s in next(volumes)["sources"] for i in s["secret"]["items"]}

    kafka = {*map(str, (*dict(config.kafka.tls).values(), config.kafka.sasl.password_file))}
    assert mounted("dri") == kafka
    assert mounted("signer") >= kafka | {str(site.key_file) for site in config.sites}
    assert mounted("ingest") >= {str(config.ingest.tls.key), *(str(site.token_file) for site in config.sites)}


def test_shore_reads_its_settings(shore, tmp_path):
    settings = read_shore(settings_in(shore, tmp_path) / "shore.yaml")
    assert (settings.console.url, settings.console.session_hours) == ("https://watch.example.com", 12)
    assert (settings.uplink.names[0], settings.uplink.certificate_days) == ("uplink.example.com", 120)
    assert "sslmode=verify-full" in settings.database.url


def test_each_secret_is_mounted_only_where_it_is_needed(site, shore):
    assert holders(site, "watch-key-port.north") == {"signer"}
    assert holders(site, "watch-token-port.north") == {"ingest"}
    assert holders(site, "db-app") == {"signer", "site", "setup"}
    assert holders(site, "north") == {"site", "watchdog"}
    assert holders(site, "db-owner") == holders(shore, "db-owner") == {"setup"}
    assert holders(shore, "watch-keys") == {"shore"}
    assert {name for name, pod in pods(site).items() if pod["spec"]["automountServiceAccountToken"]} == {"secrets"}


def test_every_pod_is_confined_and_every_replicated_one_has_a_budget(site, shore):
    for objects in (site, shore, rendered(SITE_TRIAL)):
        for spec in (pod["spec"] for pod in pods(objects).values()):
            for container in (*spec["containers"], *spec.get("initContainers", ())):
                assert container["securityContext"]["readOnlyRootFilesystem"]
                assert container["resources"]["requests"]["cpu"] and container["resources"]["limits"]["memory"]
        replicated = {d["metadata"]["name"] for d in of_kind(objects, "Deployment") if d["spec"].get("replicas") != 1}
        assert {budget["metadata"]["name"] for budget in of_kind(objects, "PodDisruptionBudget")} == replicated
    for singleton in (named(site, "Deployment", name)["spec"] for name in ("site", "watchdog")):
        assert (singleton["replicas"], singleton["strategy"]) == (1, {"type": "Recreate"})
    assert pods(site)["triton"]["spec"]["containers"][0]["resources"]["limits"] == {
        "memory": "8Gi",
        "nvidia.com/gpu": 1,
    }


def test_the_uplinks_tls_is_passed_through(shore):
    ingress = named(shore, "Ingress", "uplink")
    assert ingress["metadata"]["annotations"]["nginx.ingress.kubernetes.io/ssl-passthrough"] == "true"
    assert "secretName" not in ingress["spec"]["tls"][0]
    assert named(shore, "TLSRoute", "uplink")["spec"]["rules"] == [
        {"backendRefs": [{"name": "watch-uplink", "port": 443}]}
    ]


def test_the_network_policies_let_only_the_intended_through(site, shore):
    def passes(objects, client, server, port):
        ends = {name: End("10.0.0.2", "default", pod["metadata"]["labels"]) for name, pod in pods(objects).items()}
        ends |= {"proxy": End("10.0.0.3", "edge"), "neighbour": End("10.0.0.4", "default")}
        ends |= {"outside": End("192.0.2.1"), "link-local": End("169.254.0.1")}
        return allowed(of_kind(objects, "NetworkPolicy"), ends[client], ends[server], port)

    trial = rendered(SITE_TRIAL)
    for expected, *path in [
        (True, shore, "outside", "shore", 7443),
        (True, shore, "proxy", "shore", 8080),
        (True, shore, "proxy", "shore", 9090),
        (False, shore, "neighbour", "shore", 8080),
        (False, shore, "outside", "shore", 9090),
        (False, shore, "shore", "link-local", 80),
        (True, site, "site", "outside", 554),
        (True, site, "watchdog", "outside", 443),
        (True, trial, "watchdog", "kafka", 9092),
        (True, site, "signer", "outside", 9093),
        (True, site, "signer", "outside", 5432),
        (True, site, "detect", "outside", 9000),
        (False, site, "signer", "outside", 443),
        (False, site, "detect", "outside", 5432),
        (False, site, "neighbour", "triton", 8001),
        (False, site, "triton", "outside", 443),
        (False, trial, "neighbour", "kafka", 9092),
        (False, trial, "dehaze", "postgres", 5432),
        (False, trial, "signer", "outside", 9092),
    ]:
        assert passes(*path) == expected, path[1:]


def test_rendering_twice_gives_the_same():
    """As Argo CD and Flux do, and would otherwise see endless drift."""
    assert rendered(SITE_TRIAL) == rendered(SITE_TRIAL)


def test_the_guides_examples_are_valid(tmp_path):
    guide = (ROOT / "docs/kubernetes.md").read_text()
    examples = [yaml.safe_load(text) for text in re.findall(r"^profile: .*?(?=^```|^END)", guide, re.M | re.S)]
    assert len(examples) == 3
    for values in examples:
        read, name = (read_shore, "shore.yaml") if values["profile"] == "shore" else (read_config, "services.yaml")
        read(settings_in(rendered(values), tmp_path) / name)
