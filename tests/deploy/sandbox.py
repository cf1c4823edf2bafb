"""Runs commands as a container engine would: on a read-only root, as their user, on a network with no way out.

Paths, ports and host names are therefore those of the real deployment, and nothing is rewritten.
"""

import ipaddress
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from stack.servers import KAFKA_LIBS, TOOLS, Process, find_java, wait_until
from tests.deploy.image import Image
from tests.deploy.support import attempt, run


class Host:
    """A network namespace, which lasts as long as its idle process."""

    def __init__(self, address):
        self.address = address
        self._idle = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        self.pid, own = self._idle.pid, Path("/proc/self/ns/net").readlink()
        wait_until(lambda: Path(f"/proc/{self.pid}/ns/net").readlink() != own, "a network namespace")
        self.enter = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]

    def ip(self, *commands):
        run(*self.enter, "ip", "-batch", "-", input="\n".join(commands))

    def sockets(self, state):
        """(own port, peer's address, peer's port) of each."""
        lines = run(*self.enter, "ss", "--no-header", "--numeric", "--tcp", "state", state).splitlines()
        ends = ([end.rpartition(":") for end in line.split()[2:4]] for line in lines)
        return {(own[2], peer[0].strip("[]").removeprefix("::ffff:"), peer[2]) for own, peer in ends}

    def close(self):
        self._idle.communicate()


class Container(Process):
    def __init__(self, name, folder, confinement, command, host):
        super().__init__(name, folder, [*confinement, *command], None)
        self._confinement, self.host = confinement, host

    def execute(self, *command, **options):
        return run(*self._confinement, *command, **options)

    def attempt(self, *command):
        return attempt(*self._confinement, *command)

    def status(self):
        return self._child.wait(300)

    def finish(self):
        assert self.status() == 0, self.log.read_text()
        return self.log.read_text()

    def await_ready(self, check):
        wait_until(lambda: self.exited() or check(), f"{self.name} (see {self.log})", 400)
        assert not self.exited(), self.log.read_text()[-3000:]

    def terminate(self):
        """The signal goes to the container's first process, which has no default handlers."""
        os.kill(int(run("pgrep", "--parent", self.pid)), signal.SIGTERM)
        return self.status()


class Sandbox:
    def __init__(self, folder, image):
        self.folder, self.image, self._containers = folder, image, []
        self._addresses = map(str, ipaddress.ip_network("10.77.0.0/24").hosts())
        self.hub = Host(next(self._addresses))
        self._hosts = [self.hub]
        self.hub.ip("link add hub up type bridge", f"address add {self.hub.address}/24 dev hub", "link set lo up")
        self._names = folder / "hosts"
        self._names.write_text("127.0.0.1 localhost\n")
        (image.root / "etc/keelwatch").mkdir(exist_ok=True)
        (image.root / "etc/hosts").touch()
        self._servers = _stand_in(folder)

    def host(self, *names):
        host, cable = Host(next(self._addresses)), f"cable{len(self._hosts)}"
        self._hosts.append(host)
        self.hub.ip(f"link add {cable} up master hub type veth peer name eth0 netns {host.pid}")
        host.ip(f"address add {host.address}/24 dev eth0", "link set eth0 up", "link set lo up")
        with self._names.open("a") as file:
            file.writelines(f"{host.address} {name}\n" for name in names)
        return host

    def directory(self, owner=0, group=0, mode=0o777):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        os.chown(folder, owner, group)
        folder.chmod(mode)
        return folder

    def container(self, name, host, image="keelwatch", *, command=None, args=(), mounts=(), **options):
        """Mounts are (source, target, read only). With no host, it is on this computer's loopback."""
        image = self.image if "keelwatch" in image else self._servers
        user, group = (options.get("user") or image.user).split(":")
        confinement = [*(host.enter if host else ()), "bwrap", "--unshare-pid", "--unshare-ipc", "--as-pid-1"]
        confinement += ["--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm"]
        confinement += ["--ro-bind", "/sys", "/sys", "--die-with-parent"]
        system = [(image.root / top, f"/{top}", True) for top in ("usr", "bin", "lib", "lib64", "etc")]
        own = [(image.root / "opt", "/opt", True)] if image is self.image else image.mounts
        for source, target, read_only in (*system, *own, (self._names, "/etc/hosts", True), *mounts):
            parents = [word for parent in reversed(Path(target).parents[:-1]) for word in ("--dir", parent)]
            confinement += [*parents, "--ro-bind" if read_only else "--bind", source, target]
        confinement += ["--remount-ro", "/", "--chdir", options.get("directory") or "/", "--clearenv"]
        for variable in (image.environment | options.get("environment", {})).items():
            confinement += ["--setenv", *variable]
        confinement += ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", "--no-new-privs"]
        confinement += ["--bounding-set=-all", "--inh-caps=-all", "--pdeathsig=KILL"]
        self._containers.append(
            Container(name, self.folder, confinement, [*(command or image.entrypoint), *args], host)
        )
        return self._containers[-1]

    def get(self, host, port, path, *options):
        """The body, or None unless the status is 200."""
        url = f"http://{host.address}:{port}{path}"
        done = attempt(*self.hub.enter, "curl", "--silent", "--fail", "--noproxy", "*", "--max-time", 20, *options, url)
        return None if done.returncode else done.stdout

    def close(self):
        for container in self._containers:
            container.kill()
            if container.log.exists():
                print(f"{container.name}:\n{container.log.read_text()[-1500:]}")
        for host in self._hosts:
            host.close()


def incidents_ashore(shore):
    return [json.loads(line) for line in shore.execute("keelwatch", "shore", "incidents", "--json").splitlines()]


def _stand_in(folder):
    """For the images of Kafka, Postgres, SeaweedFS and Triton: the local stack's servers, where those have theirs."""
    (folder / "passwd").write_text("postgres:x:999:999::/tmp:/bin/sh\nserver:x:1000:1000::/tmp:/bin/sh\n")
    postgres = max(Path("/usr/lib/postgresql").glob("*/bin"))
    path = ("/opt/triton/env/bin", "/opt/tritonserver/bin", postgres, "/opt/s3/bin", "/opt/java/bin", "/usr/bin")
    # None is mounted at its own path: the clone may be under /tmp, which a container's scratch volume would hide.
    mounts = {
        TOOLS / "triton": "/opt/triton",
        TOOLS / "triton/pytriton/tritonserver": "/opt/tritonserver",
        TOOLS / "s3": "/opt/s3",
        find_java().parents[1]: "/opt/java",
        KAFKA_LIBS: "/opt/kafka/libs",
        folder / "passwd": "/etc/passwd",
    }
    environment = {
        "PATH": ":".join(map(str, path)),
        "LD_LIBRARY_PATH": "/opt/triton/nvidia_pytriton.libs",
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    }
    return Image(Path("/"), environment, mounts=[(*pair, True) for pair in mounts.items()])
