"""The real servers, as child processes that listen on loopback alone."""

import base64
import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
import uuid
from pathlib import Path
from xml.etree import ElementTree

import psycopg

TOOLS = Path(__file__).resolve().parents[1] / ".tools"
KAFKA_VERSION = ElementTree.parse(Path(__file__).with_name("pom.xml")).findtext("{*}properties/{*}kafka.version")
KAFKA_LIBS = TOOLS / f"kafka-{KAFKA_VERSION}"
HOST = "127.0.0.1"
_PORTS = (20_000 + (os.getpid() % 24 * 500 + n) % 12_000 for n in range(12_000))
"""Below the range of outgoing connections, one of which could take the port of a server that is restarting."""


def free_port():
    for port in _PORTS:
        with contextlib.suppress(OSError), socket.create_server((HOST, port)):
            return port
    raise OSError("no free port")


def wait_until(check, what, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.1)
    return result


def fetch(port, path):
    """The status and the body; status 0 if nothing listens."""
    try:
        with urllib.request.urlopen(f"http://{HOST}:{port}{path}", timeout=5) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""


def secret_file(path):
    if not path.exists():
        path.touch(mode=0o600)
        path.write_text(secrets.token_hex(16))
    return path


class Process:
    stop_signal = signal.SIGTERM

    def __init__(self, name, folder, command, port, ready_path=None, environment=None):
        self.name, self.port, self.log = name, port, folder / f"{name}.log"
        self._command, self._ready_path, self._environment = list(map(str, command)), ready_path, environment or {}
        self._child = None

    def start(self):
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self._command,
                stdout=log,
                stderr=log,
                env=os.environ | self._environment,
                cwd=self.log.parent,
                process_group=0,
            )
        return self

    def exited(self):
        return self._child.poll() is not None

    def ready(self):
        if self._ready_path:
            return fetch(self.port, self._ready_path)[0] == 200
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def wait(self):
        wait_until(lambda: self.exited() or self.ready(), f"{self.name} (see {self.log})")
        if self.exited():
            raise RuntimeError(f"{self.name} exited:\n{self.log.read_text()[-3000:]}")
        return self

    def kill(self):
        """kill -9, children included."""
        if self._child:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()

    def stop(self):
        if not self._child:
            return None
        self._child.send_signal(self.stop_signal)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(40)
        self.kill()
        return self._child.returncode

    def cpu_s(self):
        """Its children included."""
        children = subprocess.run(["pgrep", "-P", str(self.pid)], capture_output=True, check=False).stdout.split()
        ticks = 0
        for pid in (self.pid, *map(int, children)):
            with contextlib.suppress(FileNotFoundError):
                ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK")

    @property
    def pid(self):
        return self._child.pid


def find_java():
    """Return the Java that install.sh chose: its own if the system's was missing or too old."""
    return Path(shutil.which("java", path=f"{TOOLS}/java/bin:{os.environ['PATH']}")).resolve()


def kafka(folder, port, format_options=(), **more):
    controller = free_port()
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{HOST}:{controller}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{HOST}:{controller}{more.pop('listeners', '')}",
        "log.dirs": folder / "kafka",
        "auto.create.topics.enable": "false",
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        "group.initial.rebalance.delay.ms": 0,
        "group.min.session.timeout.ms": 3000,
        "broker.session.timeout.ms": 3000,
        "broker.heartbeat.interval.ms": 500,
    } | more
    file = folder / "kafka.properties"
    file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    java = [
        find_java(),
        "-Xmx768m",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    ]
    java += ["-cp", f"{KAFKA_LIBS}/*"]
    if not (folder / "kafka/meta.properties").exists():
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        subprocess.run(
            [*java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", file, *format_options],
            check=True,
            capture_output=True,
        )
    return Process("kafka", folder, [*java, "kafka.Kafka", file], port)


class Postgres(Process):
    """With the roles `owner` and `keelwatch`, each with a password in a file."""

    stop_signal = signal.SIGINT

    def __init__(self, folder, port):
        programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
        as_user = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"] if os.geteuid() == 0 else []
        home, self.passwords = (
            folder / "postgres",
            {role: secret_file(folder / f"{role}.password") for role in ("owner", "keelwatch")},
        )
        if not (home / "data").exists():
            home.mkdir(mode=0o700, exist_ok=True)
            password = shutil.copy(self.passwords["owner"], home / "password")
            for path in (home, password) if as_user else ():  # Postgres refuses to run as root
                shutil.chown(path, "postgres")
            initdb = [
                programs / "initdb",
                "-D",
                home / "data",
                "-U",
                "owner",
                "-A",
                "scram-sha-256",
                f"--pwfile={password}",
            ]
            subprocess.run(
                [*as_user, *initdb, "-E", "UTF8", "--locale=C", "--no-sync"], check=True, capture_output=True, cwd="/"
            )
        command = [*as_user, programs / "postgres", "-D", home / "data", "-h", HOST, "-p", port, "-k", ""]
        super().__init__("postgres", folder, command, port)

    def connect(self, role="owner", database="postgres"):
        return psycopg.connect(
            host=HOST,
            port=self.port,
            user=role,
            password=self.passwords[role].read_text(),
            dbname=database,
            autocommit=True,
        )

    def ready(self):
        with contextlib.suppress(psycopg.OperationalError), self.connect():
            return True
        return False

    def create(self, database):
        with self.connect() as connection:
            for statement in (
                f"CREATE ROLE keelwatch LOGIN PASSWORD '{self.passwords['keelwatch'].read_text()}'",
                f"CREATE DATABASE {database}",
            ):
                with contextlib.suppress(psycopg.errors.DuplicateObject, psycopg.errors.DuplicateDatabase):
                    connection.execute(statement)

    def kill(self):
        # Each backend leads a process group of its own, and one that lingers would block the restart.
        children = (
            subprocess.run(["pgrep", "-P", str(self.pid)], capture_output=True, check=False).stdout.split()
            if self._child
            else []
        )
        super().kill()
        for child in children:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(child), signal.SIGKILL)


def triton(folder, repository, port):
    home, http = TOOLS / "triton", free_port()
    server = home / "pytriton/tritonserver"
    command = [
        server / "bin/tritonserver",
        f"--model-repository={repository}",
        f"--backend-directory={server / 'backends'}",
    ]
    command += [f"--grpc-address={HOST}", f"--grpc-port={port}", f"--http-address={HOST}", f"--http-port={http}"]
    command += ["--allow-metrics=false", "--exit-timeout-secs=2"]
    environment = {
        "LD_LIBRARY_PATH": str(home / "nvidia_pytriton.libs"),
        "PATH": f"{home}/env/bin:/usr/bin:/bin",  # it takes the environment of the first Python on the path
    }
    return Process("triton", folder, command, http, "/v2/health/ready", environment)
