"""Both profiles on a real API server, under the restricted Pod Security level."""

import base64

import pytest
import yaml

from tests.deploy.cluster import Release
from tests.deploy.node import Node
from tests.deploy.support import SHORE_FULL, SHORE_TRIAL, SITE_FULL, SITE_TRIAL, of_kind, pods, rendered


def strictly_applied(cluster, namespace, objects):
    options = ("--dry-run=server", "--warnings-as-errors", "--validate=strict", "--server-side", "--force-conflicts")
    return cluster.kubectl("-n", namespace, "apply", *options, "-f-", input=yaml.safe_dump_all(objects))


@pytest.mark.parametrize(
    ("name", "values", "key"),
    [
        ("shore-trial", SHORE_TRIAL, "watch-keys"),
        ("shore-full", SHORE_FULL, "watch-keys"),
        ("site-trial", SITE_TRIAL, "watch-key-fleet.aurora"),
        ("site-full", SITE_FULL, "watch-key-port.north"),
    ],
)
def test_it_installs_and_upgrades_with_no_warning_and_the_same_keys(cluster, sandbox, name, values, key):
    release = Release(cluster, cluster.namespace(name), "watch").install(values)
    node = Node(sandbox, release).start("secrets")
    before, old = release.made_secrets(), node.objects
    assert node.secret(key)["signing.key"].startswith(b"PRIVATE+KEY+")

    change = {"stale_s": 20} if values["profile"] == "site" else {"silent_after_s": 600}
    assert node.upgrade(values | {"settings": values.get("settings", {}) | change})[:2] == (0, "")
    node.start("secrets")
    assert release.made_secrets() == before
    restarted = "signer" if values["profile"] == "site" else "shore"
    assert pods(old)[restarted] != node.pods[restarted]
    assert of_kind(old, "StatefulSet") == of_kind(node.objects, "StatefulSet")

    checked = strictly_applied(
        cluster, name, [*node.objects, *of_kind(rendered(values, "--is-upgrade", "-n", name), "Job")]
    )
    assert (checked.returncode, checked.stderr) == (0, "")
    history = release.helm("get", "all", "watch").stdout
    assert not any(text in history for data in before.values() for text in data.values())

    assert release.helm("uninstall", "watch").returncode == 0
    assert release.made_secrets() == before


def test_pod_security_would_have_warned(cluster):
    objects = rendered(SHORE_TRIAL | {"pods": {"securityContext": {"runAsUser": 0}}}, "-n", cluster.namespace("root"))
    checked = strictly_applied(cluster, "root", of_kind(objects, "Deployment"))
    assert (checked.returncode, "would violate PodSecurity" in checked.stderr) == (1, True)


@pytest.fixture(scope="module")
def site(cluster, sandbox):
    return Node(sandbox, Release(cluster, cluster.namespace("changing"), "watch").install(SITE_TRIAL)).start("secrets")


def test_a_misspelt_setting_stops_an_upgrade_before_it_changes_anything(site):
    before = site.secret("watch-settings")
    status, _, said = site.upgrade(SITE_TRIAL | {"sites": {"fleet/aurora": {"camreas": {}}}})
    assert status == 1
    assert "camreas: there is no such setting; did you mean cameras?" in said
    assert site.secret("watch-settings") == before


def test_a_new_site_gets_a_key_and_one_that_was_brought_is_kept(site):
    before, brought = site.release.made_secrets(), {"signing.key": base64.b64encode(b"brought").decode()}
    site.release.cluster.post(f"{site.release.core}/secrets", {"metadata": {"name": "watch-key-old"}, "data": brought})
    assert site.upgrade(SITE_TRIAL | {"sites": SITE_TRIAL["sites"] | {"new": {}, "old": {}}})[0] == 0
    after = site.start("secrets").release.made_secrets()
    assert before.items() <= after.items()
    assert after.keys() - before.keys() == {"watch-key-new", "watch-token-new", "watch-token-old"}
    assert site.secret("watch-key-old") == {"signing.key": b"brought"}


@pytest.mark.parametrize("verb", ["get", "list", "patch", "update", "delete"])
def test_the_maker_of_secrets_can_only_create(site, verb):
    review = {"user": "system:serviceaccount:changing:watch-secrets"}
    review["resourceAttributes"] = {"namespace": "changing", "resource": "secrets", "verb": verb}
    answer = site.release.cluster.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": review})
    assert not answer["status"]["allowed"]
