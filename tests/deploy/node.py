"""Does a node's work for a release: turns its pod templates and their Secrets into confined processes."""

import base64
import os
from datetime import UTC, datetime

from stack.servers import HOST
from tests.deploy.support import of_kind, pods


class Node:
    def __init__(self, sandbox, release):
        self.sandbox, self.release, self._api = sandbox, release, release.cluster.api
        self.running, self.claims, self._hosts = {}, {}, {}
        self.refresh()

    def refresh(self):
        self.objects = self.release.objects()
        self.pods = pods(self.objects)

    def start(self, *components):
        """Returns once the Jobs have succeeded, and the rest pass their probes."""
        for name in components:
            self.running[name] = self._start(name, self.pods[name])
        for name in components:
            container, (spec,) = self.running[name], self.pods[name]["spec"]["containers"]
            if "readinessProbe" not in spec:
                container.finish()
            for probe in filter(None, map(spec.get, ("startupProbe", "readinessProbe", "livenessProbe"))):
                container.await_ready(lambda: self._passes(container, spec, probe))  # noqa: B023
        return self

    def upgrade(self, values):
        """Helm's exit status and complaints, and what the hook said."""
        with self.release.upgrading(values) as (helm, job):
            check = self._start("check", job["spec"]["template"])
            self._report(job, succeeded=check.status() == 0)
            outcome = helm.wait(120), helm.stderr.read(), check.log.read_text()
        self.refresh()
        return outcome

    def host(self, component):
        if component not in self._hosts:
            labels, names = self.pods[component]["metadata"]["labels"], []
            for service in of_kind(self.objects, "Service"):
                if service["spec"]["selector"].items() <= labels.items():
                    names.append(f"{service['metadata']['name']}.{self.release.namespace}.svc")
                    for port in service["spec"]["ports"]:  # as no proxy is here to translate it
                        assert port["port"] == _port(self.pods[component]["spec"]["containers"][0], port["targetPort"])
            self._hosts[component] = self.sandbox.host(*names)
        return self._hosts[component]

    def secret(self, name):
        reply = self._api.get(f"{self.release.core}/secrets/{name}").raise_for_status()
        return {key: base64.b64decode(value) for key, value in reply.json()["data"].items()}

    def _start(self, name, pod):
        spec, context = pod["spec"], pod["spec"]["securityContext"]
        volumes = {volume["name"]: self._volume(volume, context["fsGroup"]) for volume in spec["volumes"]}
        volumes["data"] = self.claims.setdefault(name, self.sandbox.directory(0, context["fsGroup"], 0o2775))
        mounts, environment = [], {}
        if spec["automountServiceAccountToken"]:
            host, environment = (
                None,
                {"KUBERNETES_SERVICE_HOST": HOST, "KUBERNETES_SERVICE_PORT": self.release.cluster.port},
            )
            mounts = [(self._account(spec), "/var/run/secrets/kubernetes.io/serviceaccount", True)]
        else:
            host = self.host(name) if name in self.pods else self.sandbox.host()

        def started(container):
            own = [(volumes[m["name"]], m["mountPath"], m.get("readOnly")) for m in container["volumeMounts"]]
            return self.sandbox.container(
                f"{self.release.namespace}-{self.release.name}-{container['name']}",
                host,
                container["image"],
                command=container.get("command"),
                args=container.get("args", ()),
                mounts=mounts + own,
                environment=environment
                | {variable["name"]: self._value(variable) for variable in container.get("env", ())},
                user=f"{context['runAsUser']}:{context['runAsGroup']}",
                directory=container.get("workingDir"),
            ).start()

        for container in spec.get("initContainers", ()):
            started(container).finish()
        return started(spec["containers"][0])

    def _value(self, variable):
        if "value" in variable:
            return variable["value"]
        source = variable["valueFrom"]["secretKeyRef"]
        return self.secret(source["name"])[source["key"]].decode()

    def _volume(self, volume, group):
        match volume:
            case {"emptyDir": _}:
                return self.sandbox.directory(0, group)
            case {"configMap": {"name": name}}:
                texts = self._api.get(f"{self.release.core}/configmaps/{name}").json()["data"]
                return self._files({path: text.encode() for path, text in texts.items()}, group, 0o644)
            case {"secret": {"secretName": name, "defaultMode": mode}}:
                return self._files(self.secret(name), group, mode)
        files = {}
        for source in (source["secret"] for source in volume["projected"]["sources"]):
            data = self.secret(source["name"])
            files |= {i["path"]: data[i["key"]] for i in source["items"] if i["key"] in data or not source["optional"]}
        return self._files(files, group, volume["projected"]["defaultMode"])

    def _files(self, files, group, mode):
        folder = self.sandbox.directory(0, group, 0o755)
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
            (folder / name).chmod(mode)
            os.chown(folder / name, 0, group)
        return folder

    def _account(self, spec):
        cluster = self.release.cluster
        grant = cluster.post(f"{self.release.core}/serviceaccounts/{spec['serviceAccountName']}/token", {"spec": {}})
        texts = {
            "token": grant["status"]["token"],
            "namespace": self.release.namespace,
            "ca.crt": cluster.authority.read_text(),
        }
        return self._files({name: text.encode() for name, text in texts.items()}, 0, 0o644)

    def _passes(self, container, spec, probe):
        match probe:
            case {"httpGet": {"port": port, "path": path}}:
                return self.sandbox.get(container.host, _port(spec, port), path) is not None
            case {"tcpSocket": {"port": port}}:
                knock = f": </dev/tcp/{container.host.address}/{_port(spec, port)}"
                return container.attempt("bash", "-c", knock).returncode == 0
        return container.attempt(*probe["exec"]["command"]).returncode == 0

    def _report(self, job, *, succeeded):
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        kinds = ("SuccessCriteriaMet", "Complete") if succeeded else ("FailureTarget", "Failed")
        status = {"startTime": now, "conditions": [{"type": kind, "status": "True"} for kind in kinds]}
        job["status"] = status | ({"completionTime": now, "succeeded": 1} if succeeded else {"failed": 1})
        reply = self._api.put(f"{self.release.job_path(job['metadata']['name'])}/status", json=job)
        assert reply.is_success, reply.text


def _port(container, name):
    return next(port["containerPort"] for port in container["ports"] if port["name"] == name)
