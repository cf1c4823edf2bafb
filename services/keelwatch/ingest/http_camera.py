"""Reads an MJPEG stream or repeated snapshots; the camera's reply says which it is."""

import time
from collections.abc import Generator, Iterable, Iterator
from email.message import Message

import httpx

from keelwatch.core.errors import InputError
from keelwatch.core.http_client import create_http_client
from keelwatch.core.picture import shrunk
from keelwatch.core.tls import describe_connection_error
from keelwatch.ingest.camera_settings import CameraSettings
from keelwatch.ingest.http_auth import CameraAuth
from keelwatch.ingest.reel import Piece, Reel
from keelwatch.ingest.shots import Shot, Spoilt
from keelwatch.ingest.stills import decode_still
from keelwatch.ingest.video import Sampler

MAX_FRAME_BYTES = 32 * 2**20
_MOST_SNAPSHOTS_A_SECOND = 10


def http_shots(camera: CameraSettings, reel: Reel, longest_side: int | None) -> Generator[Shot | Spoilt]:
    sampler, began = Sampler(camera.fps), None
    try:
        for content in _pictures(camera):
            began = began or time.monotonic()
            time_us = round((time.monotonic() - began) * 1e6)
            if sampler.takes(time_s := time_us / 1e6):
                try:
                    pixels = decode_still(content)
                except InputError:
                    yield Spoilt(time_s, 1)
                else:
                    reel.add(Piece(time_us, True, content))
                    yield Shot(time_s, (pixels.shape[1], pixels.shape[0]), shrunk(pixels, longest_side))
    except httpx.TimeoutException:
        raise InputError("it fell silent") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:  # whose text may quote the address
        raise InputError(f"it cannot be reached ({describe_connection_error(error)})") from None


def _pictures(camera: CameraSettings) -> Iterator[bytes]:
    address, login = camera.address()
    period_s = 1 / (_MOST_SNAPSHOTS_A_SECOND if camera.fps == "all" else camera.fps)
    auth = CameraAuth(*login) if login else None
    with create_http_client(camera.tls, camera.timeout_s, auth=auth) as client:
        while True:
            asked_at = time.monotonic()
            with client.stream("GET", address) as reply:
                boundary = _boundary(reply)
                yield from _parts(reply.iter_bytes(), boundary, camera.timeout_s)
            if boundary:
                return
            time.sleep(max(0, asked_at + period_s - time.monotonic()))


def _boundary(reply: httpx.Response) -> bytes:
    if reply.status_code == httpx.codes.UNAUTHORIZED:
        raise InputError("it answered 401, and no username is configured")
    if reply.status_code == httpx.codes.FORBIDDEN:
        raise InputError("it answered 403: the account is locked, or lacks permission for this URL")
    if not reply.is_success:
        raise InputError(f"it answered {reply.status_code}")
    header = Message()
    header["content-type"] = reply.headers.get("content-type", "image/jpeg")
    if header.get_content_maintype() == "text":
        raise InputError("it answered with a web page, not a picture")
    return b"--" + boundary.lstrip("-").encode() if (boundary := header.get_boundary()) else b""


def _parts(chunks: Iterable[bytes], boundary: bytes, timeout_s: float) -> Iterator[bytes]:
    """Each part's content; without a boundary, the whole body."""
    held, deadline = bytearray(), time.monotonic() + timeout_s
    for chunk in chunks:
        searched = max(0, len(held) - len(boundary))
        held += chunk
        while boundary and (end := held.find(boundary, searched)) >= 0:
            if content := bytes(held[:end]).partition(b"\r\n\r\n")[2].rstrip(b"-\r\n"):
                yield content
                deadline = time.monotonic() + timeout_s
            del held[: end + len(boundary)]
            searched = 0
        if len(held) > MAX_FRAME_BYTES:
            raise InputError(f"it sent a picture of more than {MAX_FRAME_BYTES >> 20} MiB")
        if time.monotonic() > deadline:
            raise InputError("it sends no whole picture in time")
    if not boundary:
        yield bytes(held)
