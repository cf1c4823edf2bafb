"""What several benchmarks share."""

import contextlib
import subprocess
import tempfile
import time
from pathlib import Path

from stack.deployment import KEELWATCH
from stack.servers import Postgres, free_port


def timed(title, *arguments):
    """Runs a command, prints its time and memory, and returns its wall and CPU seconds."""
    began = time.perf_counter()
    # Through GNU time: a child's own figure would start at the size of this process.
    command = ["time", "-f", "%U %S %M", *KEELWATCH, *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    took_s, (user_s, system_s, kilobytes) = time.perf_counter() - began, map(float, done.stderr.split()[-3:])
    print(f"{title:42}{took_s:7.2f} s{user_s + system_s:7.2f} CPU s{kilobytes / 1024:6.0f} MB", flush=True)
    return took_s, user_s + system_s


@contextlib.contextmanager
def postgres_server():
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as running:
        Path(scratch).chmod(0o711)  # as root, it runs as another user
        server = Postgres(Path(scratch), free_port())
        running.callback(server.start().stop)
        yield server.wait()
