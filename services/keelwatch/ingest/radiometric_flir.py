"""Temperatures from a FLIR radiometric JPEG, which carries the sensor's counts and calibration in APP1 segments."""

import struct
from collections.abc import Callable

import numpy as np

from keelwatch.core.arrays import Floats
from keelwatch.core.errors import InputError
from keelwatch.core.hold_settings import ZERO_C_K

_APP1, _START_OF_SCAN = 0xE1, 0xDA
_RAW_DATA, _CAMERA_INFO = 0x01, 0x20


def flir_celsius(jpeg: bytes, decode_png: Callable[[bytes], np.ndarray]) -> Floats:
    try:
        records = _records(_embedded(jpeg))
        if not records.keys() >= {_RAW_DATA, _CAMERA_INFO}:
            raise InputError("not radiometric: its FLIR data has no counts or no calibration")
        raw, camera = records[_RAW_DATA], records[_CAMERA_INFO]
        if not raw[32:].startswith(b"\x89PNG"):
            width, height = struct.unpack_from(f"{_order(raw)}2H", raw, 2)
            counts = np.frombuffer(raw, f"{_order(raw)}u2", width * height, 32).reshape(height, width)
        else:
            # Most cameras write the bytes of each count the wrong way round. The right way is the smooth one.
            counts = decode_png(raw[32:]).astype(np.uint16)
            counts = min(counts, counts.byteswap(), key=lambda way: np.abs(np.diff(way.astype(int))).sum())
        return _calibrated(counts, camera)
    except (struct.error, ValueError) as error:
        raise InputError("its FLIR data is damaged or cut short") from error


def _embedded(jpeg: bytes) -> bytes:
    parts, at = [], 2
    while (head := struct.unpack_from(">BBH", jpeg, at))[1] != _START_OF_SCAN:
        if head[0] != 0xFF or head[2] < 2:
            raise ValueError
        if head[1] == _APP1 and jpeg.startswith(b"FLIR\0", at + 4):
            parts.append(jpeg[at + 12 : at + 2 + head[2]])
        at += 2 + head[2]
    if not parts:
        raise InputError("not radiometric: this JPEG holds colours, not temperatures; save it as a radiometric JPEG")
    return b"".join(parts)


def _records(fff: bytes) -> dict[int, bytes]:
    """The first record of each kind."""
    order = ">" if 100 <= struct.unpack_from(">I", fff, 0x14)[0] < 200 else "<"  # by the format's version
    directory, count = struct.unpack_from(f"{order}2I", fff, 0x18)
    records: dict[int, bytes] = {}
    for n in range(count):
        kind, start, length = struct.unpack_from(f"{order}H10x2I", fff, directory + 32 * n)
        if kind in (_RAW_DATA, _CAMERA_INFO) and kind not in records:
            records[kind] = fff[start : start + length]
    return records


def _order(record: bytes) -> str:
    """Each record begins with the number 2, in its own byte order."""
    return "<" if record.startswith(b"\2") else ">"


def _calibrated(counts: np.ndarray, camera: bytes) -> Floats:
    """Takes out what the surface reflects and what the air and any window emit, then inverts Planck's law."""

    def values(at: int, kinds: str) -> Floats:
        return np.array(struct.unpack_from(_order(camera) + kinds, camera, at), float)

    emissivity, distance_m, reflected_k, air_k, window_k, window, humidity = values(0x20, "6f4xf")
    r1, b, f = values(0x58, "3f")
    alpha1, alpha2, beta1, beta2, mix = values(0x70, "5f")
    offset, r2 = values(0x308, "if")

    with np.errstate(all="ignore"):  # counts outside the calibration become NaN
        reflected, air, glass = r1 / (r2 * (np.exp(b / np.array([reflected_k, air_k, window_k])) - f))
        saturated = np.exp(np.polyval((6.8455e-7, -2.7816e-4, 6.939e-2, 1.5587), air_k - ZERO_C_K))
        vapour, path = np.sqrt((humidity / 100 if humidity > 2 else humidity) * saturated), np.sqrt(distance_m)
        clear = mix * np.exp(-path * (alpha1 + beta1 * vapour)) + (1 - mix) * np.exp(-path * (alpha2 + beta2 * vapour))
        outside = (counts + offset - (1 - window) * glass) / window
        emitted = ((outside - (1 - clear) * air) / clear - (1 - emissivity) * reflected) / emissivity
        return np.asarray(b / np.log(r1 / (r2 * emitted) + f) - ZERO_C_K)
