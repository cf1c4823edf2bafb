"""The other checkpoints that go with a log's head: handovers, and what witnesses and holders have seen."""

from collections.abc import Iterable, Iterator

from sqlalchemy import Connection, select

from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.history import Link
from keelwatch.evidence.note import Note
from keelwatch.store.log import Head, current_key, handover_notes, last_witnessed
from keelwatch.store.marks import read_mark
from keelwatch.store.proving import bridge_from
from keelwatch.store.schema import revoked_keys

PUBLISHED = "published"
"""A mark: the checkpoint that the outside holder was last sent."""


def cosigned_head(connection: Connection, origin: str, latest: Head) -> bytes:
    seen = last_witnessed(connection, origin, latest.size)
    return seen if seen and seen.startswith(latest.note) else latest.note


def checkpoint_and_links(
    connection: Connection, origin: str, latest: Head, kept: Iterable[bytes] = ()
) -> tuple[bytes, list[Link]]:
    """The earlier links have no proofs: whoever has all the records needs none."""
    note, handed = cosigned_head(connection, origin, latest), handover_notes(connection, origin)
    earlier = [last_witnessed(connection, origin, latest.size), *_before_revocation(connection, origin)]
    earlier += [*handed.values(), *kept, read_mark(connection, origin, PUBLISHED)]
    links = []
    for other in dict.fromkeys(filter(None, earlier)):
        if other != note and (claim := Checkpoint.claimed(other)).origin == origin and claim.size <= latest.size:
            links.append(Link(other))
    newest = last_witnessed(connection, origin)
    if newest and Checkpoint.claimed(newest).size > latest.size:
        later = Link(*bridge_from(connection, origin, latest.size) or (newest,))
        size = Checkpoint.claimed(later.note).size
        links += [Link(handover) for at, handover in handed.items() if latest.size < at < size]
        links.append(later)
    return note, links


def _before_revocation(connection: Connection, origin: str) -> Iterator[bytes]:
    """The last checkpoint that was countersigned before the log's key was stolen, if it was."""
    stolen = select(revoked_keys.c.at_us).where(revoked_keys.c.key == str(current_key(connection, origin)))
    if (at_us := connection.scalar(stolen)) is None:
        return
    note = last_witnessed(connection, origin)
    while note and int.from_bytes(Note.parse(note).signatures[-1][1][4:12]) * 10**6 >= at_us:
        note = last_witnessed(connection, origin, Checkpoint.claimed(note).size - 1)
    if note:
        yield note
