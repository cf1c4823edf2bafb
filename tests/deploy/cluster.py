"""A real kube-apiserver on loopback, with RBAC and Pod Security. It has no controllers and no nodes."""

import contextlib
import json
import secrets
import ssl
import subprocess

import httpx
import yaml

from stack.servers import HOST, Process, free_port, wait_until
from tests.deploy.support import CHART, KUBE, attempt, objects_in, run

_OTHERS_KINDS = {
    "keda.sh/v1alpha1": ("ScaledObject", "TriggerAuthentication"),
    "monitoring.coreos.com/v1": ("PodMonitor", "PrometheusRule"),
    "gateway.networking.k8s.io/v1": ("HTTPRoute", "TLSRoute"),
}


class Cluster:
    def __init__(self, folder, running):
        self.port, self.authority, self._folder = free_port(), folder / "apiserver.crt", folder
        token, (clients, peers) = secrets.token_hex(16), (f"http://{HOST}:{free_port()}" for _ in range(2))
        (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        run("openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1", "-out", folder / "accounts.key")
        etcd = [KUBE / "etcd", "--data-dir=etcd", f"--listen-client-urls={clients}", f"--listen-peer-urls={peers}"]
        etcd += [f"--advertise-client-urls={clients}", f"--initial-advertise-peer-urls={peers}"]
        running.callback(Process("etcd", folder, [*etcd, f"--initial-cluster=default={peers}"], 0).start().kill)
        flags = {
            "etcd-servers": clients,
            "bind-address": HOST,
            "advertise-address": HOST,
            "endpoint-reconciler-type": "none",
            "secure-port": self.port,
            "cert-dir": folder,
            "token-auth-file": "tokens",
            "authorization-mode": "RBAC",
            "service-cluster-ip-range": "10.96.0.0/16",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": "accounts.key",
            "service-account-signing-key-file": "accounts.key",
        }
        command = [KUBE / "kube-apiserver", *(f"--{name}={value}" for name, value in flags.items())]
        running.callback((server := Process("apiserver", folder, command, self.port)).start().kill)
        server.wait()
        url = f"https://{HOST}:{self.port}"
        wait_until(self.authority.exists, "the API server's certificate")
        self.api = httpx.Client(
            base_url=url,
            headers={"authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cafile=self.authority),
            trust_env=False,
            timeout=60,
        )
        wait_until(lambda: self.api.get("/readyz").is_success, "the API server")
        config = {
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": str(self.authority)}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (folder / "config").touch(0o600)
        (folder / "config").write_text(json.dumps(config))
        self.environment = {"KUBECONFIG": str(folder / "config"), "HOME": str(folder)}
        for api, kinds in _OTHERS_KINDS.items():
            for kind in kinds:
                self.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", _definition(api, kind))

    def post(self, path, body):
        reply = self.api.post(path, json=body)
        assert reply.is_success, reply.text
        return reply.json()

    def namespace(self, name):
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.post("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        return name

    def kubectl(self, *arguments, **options):
        return attempt(KUBE / "kubectl", *arguments, env=self.environment, **options)


class Release:
    def __init__(self, cluster, namespace, name):
        self.cluster, self.namespace, self.name = cluster, namespace, name
        self.core = f"/api/v1/namespaces/{namespace}"

    def helm(self, *arguments, **options):
        return attempt(KUBE / "helm", "-n", self.namespace, *arguments, env=self.cluster.environment, **options)

    def install(self, values):
        done = self.helm("install", self.name, CHART, "--values=-", input=yaml.safe_dump(values))
        assert (done.returncode, done.stderr) == (0, "")
        return self

    @contextlib.contextmanager
    def upgrading(self, values):
        """Yields Helm's process, and the Job of the hook that it waits for."""
        command = [KUBE / "helm", "-n", self.namespace, "upgrade", self.name, CHART, "--values=-"]
        path, pipes = self.job_path(f"{self.name}-check"), dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        old = self.cluster.api.get(path).json()["metadata"].get("uid")
        with subprocess.Popen(command, env=self.cluster.environment, text=True, **pipes) as helm:
            try:
                helm.stdin.write(yaml.safe_dump(values))
                helm.stdin.close()

                def hook():
                    assert helm.poll() is None, helm.stderr.read()
                    job = self.cluster.api.get(path).json()
                    return job["metadata"].get("uid") not in (None, old) and job

                yield helm, wait_until(hook, "the hook")
            finally:
                helm.kill()

    def job_path(self, name):
        return f"/apis/batch/v1/namespaces/{self.namespace}/jobs/{name}"

    def objects(self):
        return objects_in(self.helm("get", "manifest", self.name).stdout)

    def made_secrets(self):
        found = self.cluster.api.get(
            f"{self.core}/secrets", params={"labelSelector": f"keelwatch/secret-of={self.name}"}
        )
        return {secret["metadata"]["name"]: secret["data"] for secret in found.json()["items"]}


def _definition(api, kind):
    """Without the owner's schema, so the server takes any content."""
    (group, version), plural = api.split("/"), f"{kind.lower()}s"
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "metadata": {"name": f"{plural}.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved, a test"}},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": anything}],
        },
    }
