"""One set of Keelwatch's services on the local servers."""

import subprocess
import sys

import yaml

from keelwatch.cli.arguments.service import SERVICES
from stack.servers import HOST, Process, free_port

KEELWATCH = (sys.executable, "-m", "keelwatch")


class Deployment:
    def __init__(self, folder, name, kafka, postgres, origins, ingest_port=None, **settings):
        folder.mkdir(exist_ok=True)
        postgres.create(name)
        self.folder, self.name, self.file = folder, name, folder / "services.yaml"
        self.address = f"{HOST}:{ingest_port or free_port()}"
        self.services = {}

        def login(role):
            return {
                "url": f"postgresql://{role}@{HOST}:{postgres.port}/{name}",
                "password_file": str(postgres.passwords[role]),
            }

        self.settings = {
            "sites": [
                {"origin": origin, "key_file": f"site{n}.key", "token_file": f"site{n}.token"}
                for n, origin in enumerate(origins)
            ],
            "database": login("keelwatch") | {"owner": login("owner")},
            "evidence": {"folder": "blobs"},
        } | settings
        self.settings["kafka"] = {"servers": [f"{HOST}:{kafka.port}"], "prefix": name} | settings.get(
            "kafka_settings", {}
        )
        self.settings["ingest"] = {"listen": self.address} | settings.get("ingest", {})
        self.settings.pop("kafka_settings", None)
        self.file.write_text(yaml.safe_dump(self.settings, sort_keys=False))
        self.command("setup")

    def command(self, *arguments):
        done = subprocess.run(
            [*KEELWATCH, "service", *arguments, "--config", self.file], capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    def worker(self, service, name=None):
        port = free_port()
        command = [*KEELWATCH, "service", service, "--config", self.file, "--health", f"{HOST}:{port}"]
        self.services[name or service] = Process(name or service, self.folder, command, port, "/readyz").start()
        return self.services[name or service]

    def start(self, services=SERVICES):
        for worker in [self.worker(service) for service in services]:
            worker.wait()
        return self

    def kill(self):
        for worker in self.services.values():
            worker.kill()
