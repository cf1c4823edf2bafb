"""The real RTSP server. `make test-watch` installs it."""

import base64
import contextlib
import hashlib

import pytest

from stack.cameras import Publisher, WebhookReceiver, mediamtx
from stack.watch import RunningWatch
from tests.watch.support import PASSWORDS


@pytest.fixture(scope="package")
def rtsp(tmp_path_factory):
    hashed = {
        u: "sha256:" + base64.b64encode(hashlib.sha256(p.encode()).digest()).decode() for u, p in PASSWORDS.items()
    }
    server = mediamtx(tmp_path_factory.mktemp("rtsp"), hashed)
    with contextlib.ExitStack() as running:
        running.callback(server.start().kill)
        yield server.wait()


@pytest.fixture
def publish(rtsp):
    with contextlib.ExitStack() as running:

        def start(path, footage, **options):
            running.callback((publisher := Publisher(rtsp, path, footage, **options)).stop)
            return publisher.start()

        yield start


@pytest.fixture
def watch(tmp_path):
    with contextlib.ExitStack() as running:

        def start(**site):
            started = RunningWatch(tmp_path, **site)
            running.callback(lambda: print(started.log.read_text()[-4000:]))
            running.callback(started.kill)
            return started.start()

        yield start


@pytest.fixture
def webhook():
    with contextlib.closing(WebhookReceiver()) as receiver:
        yield receiver
