"""What the chart renders, run from the image: a site on a trial's servers, and a shore on servers of its own."""

import base64
import json
import re
from dataclasses import dataclass

import pytest
import yaml

from keelwatch.cli.arguments.service import SERVICES, WATCH_SERVICES, WATCHDOG_SERVICE
from keelwatch.simulate.hold_files import write_hold
from stack.servers import Process, wait_until
from tests.deploy.cluster import Release
from tests.deploy.node import Node
from tests.deploy.policies import End, allowed
from tests.deploy.sandbox import incidents_ashore
from tests.deploy.support import PROMETHEUS, PROXY, SHORE_TRIAL, of_kind

WATCHED = {
    "monitoring": {"prometheus": True, "dashboard": True},
    "networkPolicy": {"monitors": PROXY, "autoscalers": PROXY},
}


@dataclass
class Fleet:
    servers: Node
    shore: Node
    ship: Node


def add_secret(release, name, files):
    data = {key: base64.b64encode(content).decode() for key, content in files.items()}
    release.cluster.post(f"{release.core}/secrets", {"metadata": {"name": name}, "data": data})


def grouping(expression):
    return {label for labels in re.findall(r"by \((.*?)\)", expression) for label in labels.split(", ")}


def own_servers(cluster, sandbox):
    """Another release's trial servers stand for an operator's, with TLS added to Postgres."""
    values = SHORE_TRIAL | {"networkPolicy": {"enabled": False}}
    node = Node(sandbox, Release(cluster, cluster.namespace("shore"), "own").install(values))
    node.start("secrets").start("postgres", "s3")
    postgres, data = node.running["postgres"], "/var/lib/postgresql/data/cluster"
    certify = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout server.key -out server.crt -subj /CN=own-postgres.shore.svc"
    )
    postgres.execute("sh", "-ec", f"cd {data}; {certify}; echo ssl=on >>postgresql.conf")
    postgres.kill()
    node.start("postgres")
    add_secret(node.release, "own-ca", {"ca.crt": postgres.execute("cat", f"{data}/server.crt").encode()})
    return node


@pytest.fixture(scope="module")
def fleet(cluster, sandbox, fire_clip):
    servers = own_servers(cluster, sandbox)
    logins = {role: {"secret": f"own-postgres-{role}"} for role in ("app", "owner")}
    ashore = WATCHED | {
        "profile": "shore",
        "postgres": logins | {"host": "own-postgres.shore.svc", "database": "keelwatch", "caSecret": "own-ca"},
        "s3": {"bucket": "fleet", "endpoint": "http://own-s3.shore.svc:8333", "secret": "own-s3"},
    }
    shore = Node(sandbox, Release(cluster, "shore", "centre").install(ashore))

    hold = write_hold(sandbox.directory() / "hold")
    uplink = {"shore": "centre-uplink.shore.svc:7443", "token_file": "/secrets/aurora/invitation", "kbit_s": 10_000}
    watched = {
        "uplink": uplink | {"contact_every_s": 1},
        "holds": {"one": {"layout": hold.layout.name, "readings": "/tmp"}},
    }
    aboard = WATCHED | {
        "profile": "site",
        "trial": True,
        "sites": {"fleet/aurora": watched},
        "files": {hold.layout.name: hold.layout.read_text()},
        "secrets": ["aurora"],
        "kafka": {"partitions": 2},
        "triton": {"enabled": True, "backend": "python"},
        "autoscaling": {"enabled": True},
    }
    ship = Node(sandbox, Release(cluster, cluster.namespace("ship"), "aurora").install(aboard))

    shore.start("secrets", "setup").start("shore")
    invitation = shore.running["shore"].execute("keelwatch", "shore", "invite", "aurora")
    add_secret(ship.release, "aurora", {"invitation": invitation.encode()})
    ship.start("secrets").start("kafka", "postgres", "s3", "triton").start("setup")
    ship.start(*SERVICES, *WATCH_SERVICES, WATCHDOG_SERVICE)

    files = sandbox.directory()
    for name, content in (ship.secret("aurora-token-fleet.aurora") | ship.secret("aurora-ingest-tls")).items():
        (files / name).write_bytes(content)
    push = [
        "push",
        "/clip.mp4",
        "--to",
        "aurora-ingest.ship.svc:7070",
        "--token-file",
        "/in/token",
        "--ca",
        "/in/tls.crt",
    ]
    mounts = [(fire_clip, "/clip.mp4", True), (files, "/in", True)]
    sandbox.container("push", sandbox.host(), args=push, mounts=mounts).start().finish()
    return Fleet(servers, shore, ship)


def test_a_fire_clip_reaches_shore_with_its_picture_and_verifies(fleet, sandbox):
    shore = fleet.shore.running["shore"]
    token = shore.execute("keelwatch", "shore", "token", "create", "test").strip()

    def ask(path):
        return sandbox.get(shore.host, 8080, f"/api/v1/{path}", "--oauth2-bearer", token)

    wait_until(
        lambda: '"incident.opened"' in ask("records?kind=fire") + ask("records?kind=vessel_fire"), "the alarm", 300
    )
    assert any("fire" in incident["kind"] for incident in incidents_ashore(shore))
    wait_until(lambda: '"evidence.stored"' in ask("records?kind=evidence.stored"), "the picture's record", 300)
    key = fleet.ship.running["signer"].execute("keelwatch", "log", "key", "--config", "services.yaml").strip()
    assert key in shore.execute("sh", "-c", "keelwatch shore trust | tee /tmp/trust.yaml")

    def verified_picture():
        shore.execute("sh", "-c", "rm -rf /tmp/bundle; keelwatch log export --shore shore.yaml --out /tmp/bundle")
        verdict = shore.attempt("keelwatch", "log", "verify", "/tmp/bundle", "--trust", "/tmp/trust.yaml")
        return verdict.returncode == 0 and shore.execute("find", "/tmp/bundle", "-path", "*/evidence/*")

    wait_until(verified_picture, "a bundle that verifies, with the picture", 300)


def test_triton_did_the_detecting(fleet, sandbox):
    def inferences():
        statistics = json.loads(sandbox.get(fleet.ship.host("triton"), 8000, "/v2/models/stats"))
        return sum(model["inference_count"] for model in statistics["model_stats"])

    wait_until(inferences, "an inference")


def test_the_console_opens_to_the_first_account(fleet, sandbox):
    shore = fleet.shore.running["shore"]
    assert "http://localhost:8080/" in shore.execute("keelwatch", "account", "add", "first", "--role", "admin")
    assert "<html" in sandbox.get(shore.host, 8080, "/")
    assert sandbox.get(shore.host, 8080, "/metrics") is None
    assert sandbox.get(shore.host, 8080, "/api/v1/sites") is None


def test_the_network_policies_allow_every_connection_that_was_made(fleet):
    nodes, ends, seen = (fleet.servers, fleet.shore, fleet.ship), {}, set()
    hosts = [(node, name, node.host(name)) for node in nodes for name in node.running if name != "secrets"]
    for node, name, host in hosts:
        ends[host.address] = End(host.address, node.release.namespace, node.pods[name]["metadata"]["labels"])
    policies = [policy for node in nodes for policy in of_kind(node.objects, "NetworkPolicy")]
    for _, name, host in hosts:
        listening = {port for port, _, _ in host.sockets("listening")}
        for port, peer, _ in host.sockets("established"):
            if port in listening and peer in ends and peer != host.address:
                seen.add((client := ends[peer].labels["app.kubernetes.io/component"], name))
                assert allowed(policies, ends[peer], ends[host.address], int(port)), (client, name, port)
    assert seen >= {
        ("site", "shore"),
        ("shore", "postgres"),
        ("detect", "triton"),
        ("signer", "postgres"),
        ("dri", "kafka"),
    }


READERS = """
import json, sys
from confluent_kafka.admin import AdminClient
admin = AdminClient(json.load(sys.stdin))
for name, answer in admin.describe_consumer_groups(sys.argv[1:]).items():
    for member in answer.result(120).members:
        print(*(f"{name}/{held.topic}" for held in member.assignment.topic_partitions))
"""


def test_the_scalers_can_log_in_and_name_groups_that_read_their_topics(fleet):
    ship = fleet.ship
    triggers = [t["metadata"] for scaler in of_kind(ship.objects, "ScaledObject") for t in scaler["spec"]["triggers"]]
    (login,) = of_kind(ship.objects, "TriggerAuthentication")
    client = {
        f"sasl.{r['parameter']}": ship.secret(r["name"])[r["key"]].decode() for r in login["spec"]["secretTargetRef"]
    }
    assert {(trigger["sasl"], trigger["tls"]) for trigger in triggers} == {("scram_sha512", "disable")}
    client |= {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "SCRAM-SHA-512"}
    client |= {"bootstrap.servers": triggers[0]["bootstrapServers"]}
    groups = [trigger["consumerGroup"] for trigger in triggers]
    read = ship.running["dri"].execute("python", "-c", READERS, *groups, input=json.dumps(client))
    assert set(read.split()) == {f"{trigger['consumerGroup']}/{trigger['topic']}" for trigger in triggers}


def test_the_alerts_and_dashboards_ask_only_for_series_that_exist(fleet, sandbox):
    jobs, expressions, alerts = [], [], []
    for node in (fleet.shore, fleet.ship):
        (endpoint,) = of_kind(node.objects, "PodMonitor")[0]["spec"]["podMetricsEndpoints"]
        job, targets = endpoint["relabelings"][0]["replacement"], []
        for name, pod in node.pods.items():
            for port in pod["spec"]["containers"][0].get("ports", ()):
                if port["name"] == endpoint["port"]:
                    targets.append(
                        {
                            "targets": [f"{node.host(name).address}:{port['containerPort']}"],
                            "labels": {"component": name},
                        }
                    )
        jobs.append({"job_name": job, "scrape_interval": "2s", "static_configs": targets})
        alerts += [rule["expr"] for rule in of_kind(node.objects, "PrometheusRule")[0]["spec"]["groups"][0]["rules"]]
        (board,) = next(
            m for m in of_kind(node.objects, "ConfigMap") if "grafana_dashboard" in m["metadata"]["labels"]
        )["data"].values()
        for target in (target for panel in json.loads(board)["panels"] for target in panel["targets"]):
            expressions.append(target["expr"].replace("$job", job).replace("$__rate_interval", "1m"))
    (sandbox.folder / "prometheus.yml").write_text(yaml.safe_dump({"scrape_configs": jobs}))
    command = [PROMETHEUS / "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=series"]
    prometheus = Process("prometheus", sandbox.folder, [*sandbox.hub.enter, *command], None).start()

    def answer(query):
        body = sandbox.get(sandbox.hub, 9090, "/api/v1/query", "--data-urlencode", f"query={query}")
        return json.loads(body)["data"]["result"] if body else []

    try:
        for expression in expressions:
            series = wait_until(lambda: answer(expression), expression, 60)  # noqa: B023
            assert grouping(expression) - {"le"} <= set(series[0]["metric"])
        for alert in alerts:
            for selector in re.findall(r"\w+\{.*?\}", alert):
                assert grouping(alert) <= set(wait_until(lambda: answer(selector), selector, 60)[0]["metric"])  # noqa: B023
    finally:
        prometheus.kill()


def test_a_key_is_rotated_lost_and_restored_as_the_guide_says(fleet):
    ship, secret, shore = fleet.ship, "aurora-key-fleet.aurora", fleet.shore.running["shore"]
    rotate = "keelwatch log rotate --config services.yaml --site fleet/aurora"

    def kubectl(*arguments, **options):
        done = ship.release.cluster.kubectl("-n", "ship", *arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def store(patch):
        kubectl("patch", "secret", secret, "--type", "merge", "--patch-file", "/dev/stdin", input=patch)

    following = ship.running["signer"].execute("sh", "-c", f"{rotate} --prepare /tmp/next >&2 && base64 -w0 /tmp/next")
    store(f"data: {{signing.key.next: {following}}}")
    assert ship.running["signer"].terminate() == 0
    ship.start("signer").running["signer"].execute("sh", "-c", rotate)
    store(f"data: {{signing.key: {following}, signing.key.next: null}}")
    handovers = ("keelwatch", "shore", "records", "--kind", "key.rotated", "--json")
    wait_until(lambda: "key.rotated" in shore.execute(*handovers), "the handover to reach shore")
    backup = kubectl("get", "secrets", "-l", "keelwatch/secret-of=aurora", "-o", "yaml")

    ship.running["signer"].kill()
    kubectl("delete", "secret", secret)
    with pytest.raises(AssertionError, match="is signed with another key"):
        ship.start("secrets").start("signer")

    kubectl("replace", "--force", "-f", "-", input=backup)
    ship.start("signer")


def test_shore_stops_cleanly_as_the_first_process_of_its_container(fleet):
    assert fleet.shore.running["shore"].terminate() == 0
