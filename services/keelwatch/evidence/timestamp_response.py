"""Decodes an RFC 3161 response whose certificates may be in any order.

DER requires a SET OF to be sorted, and the library enforces that, but many authorities list their chain from the signer
up. The set is outside the signature, so sorting it changes nothing that is verified.
"""

from typing import NamedTuple

import rfc3161_client

_SEQUENCE = 0x30
_CONTEXT_0 = 0xA0
_LONG_FORM = 0x80
_PATH_TO_CERTIFICATES = (_SEQUENCE, _SEQUENCE, _CONTEXT_0, _SEQUENCE, _CONTEXT_0)
"""The tags of TimeStampResp, timeStampToken, content, SignedData and certificates; each is the last with its tag."""
_MAX_ELEMENTS = 64


class _Element(NamedTuple):
    """The offsets of one DER element."""

    start: int
    content_start: int
    end: int


def decode_timestamp_response(encoded: bytes) -> rfc3161_client.TimeStampResponse:
    """Return the decoded TimeStampResp. Raise ValueError if it is malformed."""
    return rfc3161_client.decode_timestamp_response(_sort_certificates(encoded))


def _sort_certificates(encoded: bytes) -> bytes:
    parent = _Element(0, 0, len(encoded))
    for tag in _PATH_TO_CERTIFICATES:
        matches = [child for child in _list_children(encoded, parent) if encoded[child.start] == tag]
        if not matches:
            return encoded
        parent = matches[-1]
    certificates = sorted(encoded[child.start : child.end] for child in _list_children(encoded, parent))
    return b"".join([encoded[: parent.content_start], *certificates, encoded[parent.end :]])


def _list_children(encoded: bytes, parent: _Element) -> list[_Element]:
    children: list[_Element] = []
    start = parent.content_start
    while start < parent.end:
        content_start = start + 2
        length = int.from_bytes(encoded[start + 1 : content_start])
        if length >= _LONG_FORM:
            content_start += length - _LONG_FORM
            length = int.from_bytes(encoded[start + 2 : content_start])
        end = content_start + length
        if end > parent.end or len(children) == _MAX_ELEMENTS:
            raise ValueError(f"malformed DER at byte {start}")
        children.append(_Element(start, content_start, end))
        start = end
    return children
