"""Names that are derived, never drawn, so that a redelivery adds nothing."""

import hashlib
from typing import IO

EVENTS_A_STEP = 10_000
"""A record's sequence is its report's step times this, plus its number within that step."""


def record_id(origin: str, sensor: str, epoch: int, sequence: int, kind: str) -> str:
    # Only the sensor's name can hold a line break, so the parts cannot be confused.
    return hashlib.sha256(f"{origin}\n{sensor}\n{epoch}\n{sequence}\n{kind}".encode()).hexdigest()[:32]


def incident_id(origin: str, opening_record_id: str) -> str:
    return f"{origin}/{opening_record_id}"


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_of(content: IO[bytes]) -> str:
    content.seek(0)
    digest: str = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
    content.seek(0)
    return digest
