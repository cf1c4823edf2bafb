import hashlib
import io
import re
import threading
import time
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import av
import pytest

from keelwatch.core.errors import InputError
from keelwatch.core.picture import encoded
from keelwatch.ingest.camera import shots
from keelwatch.ingest.camera_settings import CameraSettings
from keelwatch.ingest.reel import Reel
from keelwatch.ingest.shots import Shot, Spoilt
from tests.support import seascape

JPEG, PASSWORD = encoded(seascape(), ".jpg"), "p#@:%23"


def md5(text):
    return hashlib.md5(text.encode()).hexdigest()


class Camera(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path in ("/basic", "/digest") and not self.logged_in():
            return self.reply(401, "www-authenticate", f'{self.path[1:].title()} realm="r", nonce="n", qop="auth"')
        if self.path not in ("/stream", "/dashes"):
            self.reply(200, "content-type", "text/html" if self.path == "/page" else "image/jpeg")
            return self.wfile.write(JPEG)
        self.reply(200, "content-type", f"multipart/x-mixed-replace; boundary={'--' * (self.path == '/dashes')}edge")
        for picture in (JPEG, JPEG[:900], JPEG, b""):
            self.wfile.write(b"--edge\r\nContent-Type: image/jpeg\r\n\r\n" + picture + b"\r\n")
            time.sleep(0.05)
        return time.sleep(3)

    def logged_in(self):
        given = self.headers.get("authorization", "")
        if self.path == "/basic":
            return given == "Basic " + b64encode(f"me:{PASSWORD}".encode()).decode()
        said = dict(re.findall(r'(\w+)="?([^",]*)', given))
        proof = f"{md5(f'me:r:{PASSWORD}')}:n:{said.get('nc')}:{said.get('cnonce')}:auth:{md5('GET:/digest')}"
        return said.get("response") == md5(proof)

    def reply(self, status, *header):
        self.send_response(status)
        self.send_header(*header)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def camera():
    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield lambda path, **more: CameraSettings(
            url=f"http://127.0.0.1:{server.server_port}/{path}", fps="all", **more
        )
        server.shutdown()


@pytest.mark.parametrize("path", ["stream", "dashes"])
def test_a_stream_gives_its_whole_pictures_and_its_silence_is_named(camera, path):
    stream = shots(camera(path, timeout_s=1), reel := Reel(), 320)
    taken = list(islice(stream, 3))
    assert [type(shot) for shot in taken] == [Shot, Spoilt, Shot]
    assert (taken[2].size_wh, taken[2].pixels.shape, reel.picture(taken[2].time_s)) == ((640, 360), (180, 320, 3), JPEG)
    with pytest.raises(InputError, match="silent"):
        next(stream)
    with av.open(io.BytesIO(reel.clip(0, (640, 360))[0])) as clip:
        assert [bytes(packet) for packet in clip.demux() if packet.size] == [JPEG] * 2


@pytest.mark.parametrize("path", ["basic", "digest"])
def test_snapshots_with_either_kind_of_login(camera, path):
    assert len(list(islice(shots(camera(path, username="me", password=PASSWORD), Reel(), None), 3))) == 3
    with pytest.raises(InputError, match="refused the username or password"):
        next(shots(camera(path, username="me", password="wrong"), Reel(), None))


def test_a_cameras_web_page_is_named_as_such(camera):
    with pytest.raises(InputError, match="web page"):
        next(shots(camera("page"), Reel(), None))
