"""Stand-ins for cameras and for the crew's receivers, on a real RTSP server and a real MQTT broker."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import av

from stack.servers import HOST, TOOLS, Process, free_port

_ENCODERS = {
    "h264": ("libx264", {"preset": "veryfast", "tune": "zerolatency", "x264-params": "scenecut=0"}),
    "h264-b": ("libx264", {"preset": "veryfast", "x264-params": "scenecut=0:bframes=2:b-adapt=0"}),
    "hevc": ("libx265", {"preset": "ultrafast", "tune": "zerolatency", "x265-params": "log-level=0:scenecut=0"}),
}


def mediamtx(folder, logins=None):
    """Anyone may publish, and read the paths that start with open; `logins` may read every path."""
    port = free_port()
    anyone = {"user": "any", "permissions": [{"action": "publish"}, {"action": "read", "path": "~^open"}]}
    readers = [{"user": u, "pass": p, "permissions": [{"action": "read"}]} for u, p in (logins or {}).items()]
    settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
        "rtspAddress": f"{HOST}:{port}",
        "rtspTransports": ["tcp"],
        "readTimeout": "1h",  # so that a silent camera's socket stays open
        "authInternalUsers": [anyone, *readers],
        "paths": {"all_others": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    return Process("mediamtx", folder, [TOOLS / "peers/bin/mediamtx", folder / "mediamtx.yml"], port)


def mosquitto(folder, port, *settings):
    (folder / "mosquitto.conf").write_text("\n".join([f"listener {port} {HOST}", "user root", *settings]))
    return Process("mosquitto", folder, [TOOLS / "peers/sbin/mosquitto", "-c", folder / "mosquitto.conf"], port)


class Footage:
    """Encoded beforehand, with a keyframe each second as cameras have, so that playing it costs little."""

    def __init__(self, pictures, fps, codec="h264"):
        self.fps, self.packets, encoder = fps, [], None
        aside = ThreadPoolExecutor(1)  # x265 leaves its thread's floating-point registers unfit for NumPy
        for number, pixels in enumerate(pictures):
            if not encoder:
                encoder = av.CodecContext.create(_ENCODERS[codec][0], "w")
                encoder.height, encoder.width = (side // 2 * 2 for side in pixels.shape[:2])
                encoder.pix_fmt, encoder.time_base, encoder.gop_size = "yuv420p", 1 / Fraction(fps), round(fps)
                encoder.options, encoder.thread_count, encoder.framerate = _ENCODERS[codec][1], 1, Fraction(fps)
            frame = av.VideoFrame.from_ndarray(pixels[: encoder.height, : encoder.width].copy(), "rgb24")
            frame.pts = number
            self.packets += aside.submit(encoder.encode, frame).result()
        self.packets += aside.submit(encoder.encode, None).result()
        self.codec, self.size = codec[:4], {"width": encoder.width, "height": encoder.height}


class Publisher:
    """Plays footage to the server in real time, over and over."""

    def __init__(self, server, path, footage, lose=(), loop=True):
        self._address, self.footage = f"rtsp://{HOST}:{server.port}/{path}", footage
        self._lose, self._loop = lose, loop
        self.silent, self.began, self.sent = False, None, 0
        self._stopping = self._thread = None

    def url(self, user=None, password=""):
        return self._address.replace("//", f"//{user}:{quote(password, safe='')}@") if user else self._address

    def start(self):
        self._stopping, announced = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._play, args=[announced], daemon=True)
        self._thread.start()
        announced.wait(10)
        return self

    def stop(self):
        if self._thread:
            self._stopping.set()
            self._thread.join()

    def _play(self, announced):
        with av.open(self._address, "w", "rtsp", options={"rtsp_transport": "tcp"}) as container:
            stream, tick = (
                container.add_mux_stream(self.footage.codec, **self.footage.size),
                1 / Fraction(self.footage.fps),
            )
            container.start_encoding()
            announced.set()
            self.began, self.sent = time.monotonic(), 0
            while self._loop or not self.sent:
                first = self.sent + 2  # B-frames are decoded before the first picture is shown
                for original in self.footage.packets:
                    if self._stopping.wait(max(0, self.began + self.sent * tick - time.monotonic())):
                        return
                    packet = av.Packet(bytes(original))
                    packet.stream, packet.time_base, packet.is_keyframe = stream, tick, original.is_keyframe
                    packet.pts, packet.dts = original.pts + first, self.sent
                    if not self.silent and self.sent not in self._lose:
                        container.mux(packet)
                    self.sent += 1


class WebhookReceiver:
    def __init__(self):
        self.status, self.received, self.refused = 204, [], 0
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, status = self.rfile.read(int(self.headers["content-length"])), receiver.status
                if status < 300:
                    receiver.received.append((time.monotonic(), dict(self.headers), body))
                receiver.refused += status >= 300
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((HOST, 0), Handler)
        self.url = f"http://{HOST}:{self._server.server_port}/alarm"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def alerts(self, **matching):
        return [alert for _, _, body in self.received if matching.items() <= (alert := json.loads(body)).items()]

    def close(self):
        self._server.shutdown()
        self._server.server_close()
