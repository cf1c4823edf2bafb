"""Checks stored records against the store's own keys and checkpoints."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from keelwatch.core.errors import VerificationError
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.keyring import Keyring
from keelwatch.evidence.merkle import leaf_hash, unpacked, verify_inclusion
from keelwatch.store.log import first_key, handover_notes, head_of, last_witnessed, record_count
from keelwatch.store.schema import bridges
from keelwatch.store.tree import StoredTree, frontier_at


def stored_keyring(connection: Connection, origin: str) -> Keyring:
    return Keyring([first_key(connection, origin)], handover_notes(connection, origin).values())


def witnessed_at(connection: Connection, origin: str, size: int) -> bytes | None:
    note = last_witnessed(connection, origin, size)
    return note if note and Checkpoint.claimed(note).size == size else None


def bridge_from(connection: Connection, origin: str, size: int) -> tuple[bytes, list[bytes]] | None:
    """A later witnessed checkpoint, and the proof that the first `size` records begin it."""
    row = connection.execute(bridges.select().where(bridges.c.origin == origin, bridges.c.size == size)).first()
    return (note, unpacked(row.proof)) if row and (note := witnessed_at(connection, origin, row.to_size)) else None


def verify_jumped(connection: Connection, keyring: Keyring, row: Any) -> None:
    if not (note := witnessed_at(connection, row.origin, row.size)):
        raise VerificationError("the checkpoint that proves it is missing")
    verify_inclusion(leaf_hash(row.leaf), row.position, row.size, unpacked(row.proof), keyring.verified(note).root)


def witnessed_among(connection: Connection, origin: str, rows: Sequence[Any]) -> int:
    """How many of the records shore has countersigned. Raises if any does not lead to a signed checkpoint."""
    keyring, latest = stored_keyring(connection, origin), last_witnessed(connection, origin)
    signed = keyring.verified(head_of(connection, origin).note)
    tree = StoredTree(connection, origin, signed.size)
    for row in rows:
        if row.size:
            verify_jumped(connection, keyring, row)
        elif row.position < signed.size:
            verify_inclusion(
                leaf_hash(row.leaf), row.position, signed.size, tree.inclusion_proof(row.position), signed.root
            )
        else:
            verify_tail(connection, keyring, origin)
    size = keyring.verified(latest).size if latest else 0
    return sum(row.position < size for row in rows)


def verify_tail(connection: Connection, keyring: Keyring, origin: str) -> None:
    """Ashore, the records past the last whole batch must begin a witnessed checkpoint."""
    tree = frontier_at(connection, origin, record_count(connection, origin))
    if tree.size > head_of(connection, origin).size:
        if not (bridge := bridge_from(connection, origin, tree.size)):
            raise VerificationError("the last records are covered by no checkpoint")
        keyring.verified(bridge[0]).verify_extends(Checkpoint(origin, tree.size, tree.root()), bridge[1])
