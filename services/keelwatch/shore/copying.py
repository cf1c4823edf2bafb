"""Takes a site's records into the store, each only once it is proved to lie in a witnessed checkpoint."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, delete

from keelwatch.core.errors import VerificationError
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.merkle import leaf_hash, unpacked, verify_inclusion
from keelwatch.evidence.record import Record, read_record
from keelwatch.shore.witness import Conflict, Witness
from keelwatch.store.database import add_once, insert_rows
from keelwatch.store.log import insert_records, known_ids
from keelwatch.store.proving import stored_keyring
from keelwatch.store.schema import bridges, checkpoints, jumped
from keelwatch.store.tree import frontier_at
from keelwatch.uplink.wire_pb2 import Alarm, Batch

type Placed = list[tuple[int, Record]]
_OVERTAKEN = [
    delete(place.table).where(place.table.c.origin == bindparam("origin"), place < bindparam("size"))
    for place in (bridges.c.size, jumped.c.position)
]


def proven_alarms(checkpoint: Checkpoint, alarms: Sequence[Alarm]) -> Placed:
    try:
        for alarm in alarms:
            verify_inclusion(
                leaf_hash(alarm.leaf), alarm.position, checkpoint.size, unpacked(alarm.proof), checkpoint.root
            )
    except VerificationError as error:
        raise Conflict("altered_records", f"an alarm is refused: {error}") from error
    return [_read(checkpoint.origin, alarm.position, alarm.leaf, alarm.disclosures) for alarm in alarms]


def take_alarms(connection: Connection, checkpoint: Checkpoint, alarms: Sequence[Alarm], copied: int) -> Placed:
    """Returns those that are new."""
    origin, taken = checkpoint.origin, []
    for alarm, placed in zip(alarms, proven_alarms(checkpoint, alarms), strict=True):
        row = placed[1]._asdict() | {
            "origin": origin,
            "position": alarm.position,
            "size": checkpoint.size,
            "proof": alarm.proof,
        }
        if alarm.position >= copied and add_once(connection, jumped, row):
            taken.append(placed)
    return taken


def take_batch(connection: Connection, witness: Witness, checkpoint: Checkpoint, note: bytes, batch: Batch) -> Placed:
    """The batch must start where the copy ends."""
    origin, tree = checkpoint.origin, frontier_at(connection, checkpoint.origin, batch.first)
    tree.extend(list(map(leaf_hash, batch.leaves)))
    reached = Checkpoint(origin, tree.size, tree.root())
    try:
        checkpoint.verify_extends(reached, unpacked(batch.proof))
        if batch.note and stored_keyring(connection, origin).verified(batch.note) != reached:
            raise VerificationError("the checkpoint that came with them is of other records")
    except VerificationError as error:
        reason = f"records {batch.first + 1} to {tree.size} are not those that the site signed"
        raise Conflict("altered_records", reason, batch.note[:4096]) from error
    told = zip(batch.leaves, batch.disclosures, strict=True)
    placed = [_read(origin, position, *both) for position, both in enumerate(told, batch.first)]
    ids = [record.id for _, record in placed]
    if len(set(ids)) < len(ids) or known_ids(connection, ids):
        raise Conflict("altered_records", f"one of records {batch.first + 1} to {tree.size} repeats another's id")
    insert_records(connection, origin, placed)
    if tree.size < checkpoint.size:
        witness.bridge(tree.size, checkpoint.size, batch.proof)
    if signed := note if reached == checkpoint else batch.note:
        insert_rows(connection, checkpoints, [(origin, tree.size, signed, tree.packed())])
        for overtaken in _OVERTAKEN:
            connection.execute(overtaken, {"origin": origin, "size": tree.size})
    return placed


def _read(origin: str, position: int, leaf: bytes, disclosures: bytes) -> tuple[int, Record]:
    try:
        return position, read_record(origin, leaf, disclosures)
    except VerificationError as error:
        raise Conflict("altered_records", f"record {position + 1} {error}") from error
