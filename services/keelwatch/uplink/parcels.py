"""Parcels as they travel: compressed, with a head start for the text that every record repeats."""

import zlib

from google.protobuf.message import DecodeError

from keelwatch.core.errors import InputError
from keelwatch.uplink.wire_pb2 import DESCRIPTOR, Parcel

SERVICE = DESCRIPTOR.services_by_name["Uplink"].full_name
MAX_PIECE_BYTES, MAX_PARCEL_BYTES, MAX_EVIDENCE_BYTES = 2**20, 64 * 2**20, 512 * 2**20
MAX_BATCH_RECORDS, MAX_ALARMS = 2000, 50
MAX_PICTURE_BYTES, MAX_SITUATION_BYTES = 2**20, 2**20
"""The picture is a thumbnail or a glimpse."""
REWOUND = "shore.rewound"
"""The kind of record with which a site says that shore has lost some."""

# Part of the protocol: both ends must hold the same bytes.
_COMMON_TEXT = (
    b'{"position":{"box":[]},"record":"","salt":"","target":0}\n{"at":"","position":{"lat":,"lon":,"heading_deg":,'
    b'"course_deg":,"speed_kn":},"sensors":{"role":"state":"watching","seen_at":"contacts":[],"ais":[],"holds":{}}'
    b'heartbeat"frames":contact.started evidence.stored"media":"picture"{"body":{"height":,"kind":"fire","model":"",'
    b'"settings":"","severity":"critical","targets":[{"confidence":0.,"hash":"","label":"vessel"}],"time_s":,"width":},'
    b'"epoch":,"evidence":[],"id":"","incident":null,"kind":"incident.opened","logged_at":"","observed_at":"",'
    b'"origin":"keelwatch/","previous":null,"sensor":"","sequence":,"v":1}'
)


def packed(parcel: Parcel) -> bytes:
    squeeze = zlib.compressobj(zdict=_COMMON_TEXT)
    return squeeze.compress(parcel.SerializeToString(deterministic=True)) + squeeze.flush()


def opened(content: bytes) -> Parcel:
    expand = zlib.decompressobj(zdict=_COMMON_TEXT)
    try:
        plain = expand.decompress(content, MAX_PARCEL_BYTES)
        if not expand.eof:
            raise InputError(f"a parcel is cut short, or holds more than {MAX_PARCEL_BYTES >> 20} MiB")
        return Parcel.FromString(plain)
    except (zlib.error, DecodeError) as error:
        raise InputError("a parcel is damaged") from error
