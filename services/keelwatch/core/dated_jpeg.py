"""A JPEG that carries its own time in a comment, so that a picture which arrives late cannot pass for a new one."""

import re

HEAD_BYTES = 33
_HEAD = re.compile(rb"\xff\xd8\xff\xfe\x00\x1d(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z)")


def dated(jpeg: bytes, utc_text: str) -> bytes:
    return jpeg[:2] + b"\xff\xfe" + (len(utc_text) + 2).to_bytes(2) + utc_text.encode() + jpeg[2:]


def date_of(head: bytes) -> str | None:
    return found[1].decode() if (found := _HEAD.match(head)) else None
