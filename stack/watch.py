"""One `keelwatch run`, as a child process."""

import json
import sqlite3
import sys
from contextlib import closing

import yaml

from stack.servers import Process, wait_until


class RunningWatch(Process):
    def __init__(self, folder, **site):
        self.file, self.store = folder / "site.yaml", folder / site.get("store", "store")
        self.file.write_text(yaml.safe_dump(site))
        super().__init__("watch", folder, [sys.executable, "-m", "keelwatch", "run", self.file], None)
        self._starts = 0

    def start(self):
        self._starts += 1
        return super().start().wait()

    def ready(self):
        return self.log.read_text().count("Watching") == self._starts

    def query(self, sql, *values):
        with closing(sqlite3.connect(self.store / "log.sqlite", timeout=30)) as database:
            return [row[0] for row in database.execute(sql, values)]

    def records(self, sensor=None, record_kind=None, /, **body):
        return [
            record
            for record in map(json.loads, self.query("SELECT leaf FROM records ORDER BY position"))
            if sensor in (None, record["sensor"])
            and record_kind in (None, record["kind"])
            and body.items() <= record["body"].items()
        ]

    def await_record(self, sensor, record_kind, count=1, /, **body):
        def found():
            assert not self.exited(), self.log.read_text()
            return self.records(sensor, record_kind, **body)[count - 1 :]

        return wait_until(found, f"{record_kind} {body} from {sensor}", 60)[0]

    def situation(self):
        return json.loads([*self.query("SELECT value FROM marks WHERE name = 'situation'"), "{}"][0])

    def evidence(self, record):
        (digest,) = record["evidence"]
        return self.store / "evidence" / digest[:2] / digest

    def memory_mb(self):
        with open(f"/proc/{self.pid}/status") as status:  # noqa: PTH123
            return next(int(line.split()[1]) for line in status if line.startswith("VmRSS")) / 1024
