import subprocess
from pathlib import Path

import yaml

from stack.servers import TOOLS

ROOT = Path(__file__).parents[2]
CHART, KUBE = ROOT / "deploy/chart", TOOLS / "kube/bin"
PROMETHEUS = TOOLS / "prometheus/usr/bin"
PROXY = [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "edge"}}}]

SHORE_TRIAL = {"profile": "shore", "trial": True}
SITE_TRIAL = {"profile": "site", "trial": True, "sites": {"fleet/aurora": {"name": "Aurora"}}}
_OWN_SERVERS = {
    "postgres": {
        "host": "db.example.com",
        "database": "watch",
        "caSecret": "db-ca",
        "app": {"secret": "db-app"},
        "owner": {"secret": "db-owner", "key": "secret"},
    },
    "s3": {"bucket": "evidence", "endpoint": "https://s3.example.com:9000", "secret": "s3", "caSecret": "s3-ca"},
    "image": {
        "repository": "registry.example.com:5000/keelwatch",
        "digest": "sha256:" + "0" * 64,
        "pullSecrets": ["pull"],
    },
    "monitoring": {"prometheus": True, "dashboard": True, "labels": {"release": "prometheus"}},
    "networkPolicy": {"proxies": PROXY, "monitors": PROXY},
    "pods": {"nodeSelector": {"pool": "watch"}, "labels": {"team": "marine"}, "env": [{"name": "TZ", "value": "UTC"}]},
}
_ROUTES = {"ingress": {"enabled": True, "className": "edge"}, "gateway": {"parentRefs": [{"name": "edge"}]}}
SHORE_FULL = _OWN_SERVERS | {
    "profile": "shore",
    "uplink": _ROUTES | {"hosts": ["uplink.example.com"], "service": {"type": "LoadBalancer", "port": 443}},
    "console": _ROUTES | {"host": "watch.example.com"},
    "secrets": ["insurer"],
    "settings": {
        "holder": {"webhook": {"url": "https://insurer.example.com", "secret_file": "/secrets/insurer/secret"}},
        "uplink": {"certificate_days": 120},
        "console": {"session_hours": 12},
    },
}
SITE_FULL = _OWN_SERVERS | {
    "profile": "site",
    "kafka": {
        "servers": ["k1.example.com:9093", "k2.example.com:9093"],
        "caSecret": "kafka-ca",
        "clientSecret": "kafka-client",
        "sasl": {"user": "ship", "secret": "kafka-login"},
    },
    "sites": {
        "port/north": {
            "cameras": {
                "quay": {"url": "rtsp://192.0.2.10/1", "username": "v", "password_file": "/secrets/north/quay"}
            },
            "uplink": {"shore": "uplink.example.com:443", "token_file": "/secrets/north/invitation", "kbit_s": 2000000},
        },
        "fleet/aurora": {"holds": {"one": {"layout": "hold.yaml", "readings": "/readings"}}},
    },
    "files": {"hold.yaml": "# a layout\n"},
    "secrets": ["north"],
    "settings": {"analysis": {"dehaze": False}, "kafka": {"replicas": 3}, "triton": {"timeout_s": 20}},
    "ingest": _ROUTES | {"hosts": ["ingest.example.com"], "tlsSecret": "ingest-tls"},
    "triton": {"enabled": True, "gpus": 1},
    "autoscaling": {"enabled": True},
    "components": {
        "site": {
            "volumes": [{"name": "readings", "persistentVolumeClaim": {"claimName": "readings"}}],
            "volumeMounts": [{"name": "readings", "mountPath": "/readings"}],
        }
    },
}


def attempt(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)


def run(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def template(values, *options, name="watch"):
    return attempt(KUBE / "helm", "template", name, CHART, "--values=-", *options, input=yaml.safe_dump(values))


def objects_in(text):
    return [found for found in yaml.load_all(text, yaml.CSafeLoader) if found]


def rendered(values, *options):
    done = template(values, *options)
    assert done.returncode == 0, done.stderr
    return objects_in(done.stdout)


def of_kind(objects, *kinds):
    return [found for found in objects if found["kind"] in kinds]


def pods(objects):
    """The pod templates, by component."""
    templates = (found["spec"]["template"] for found in of_kind(objects, "Deployment", "StatefulSet", "Job"))
    return {pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod for pod in templates}
