"""Says what happened to records that no longer give the signed root."""

import contextlib
from itertools import islice, zip_longest

from keelwatch.core.errors import VerificationError
from keelwatch.evidence.bundle import LEAVES, RECORDS, LogFolder
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.merkle import Frontier, leaf_hash


def diagnose(folder: LogFolder, checkpoint: Checkpoint, count: int) -> str:
    with contextlib.suppress(VerificationError, ValueError):
        if _leaves_are_signed(folder, checkpoint):
            return _first_difference(folder, checkpoint, count)
    if count != checkpoint.size:
        verb = "dropped" if count < checkpoint.size else "added"
        return f"{RECORDS} holds {count} records, but {checkpoint.size} were signed: records were {verb}"
    return f"{RECORDS} does not give the signed root: a record was edited or the records were reordered"


def _leaves_are_signed(folder: LogFolder, checkpoint: Checkpoint) -> bool:
    tree = Frontier()
    for line in folder.lines(LEAVES):
        tree.append(bytes.fromhex(line.decode()))
    return (tree.size, tree.root()) == (checkpoint.size, checkpoint.root)


def _first_difference(folder: LogFolder, checkpoint: Checkpoint, count: int) -> str:
    def hashes(skip: int = 0) -> islice[bytes]:
        return islice((leaf_hash(line).hex().encode() for line in folder.lines(RECORDS)), skip, None)

    pairs = enumerate(zip_longest(hashes(), folder.lines(LEAVES)), 1)
    line, found, signed = next((n, ours, theirs) for n, (ours, theirs) in pairs if ours != theirs)
    sizes = f"({count} records here, {checkpoint.size} signed)"
    if found is None:
        return f"{RECORDS} is truncated: the records from line {line} on were dropped {sizes}"
    if signed is None or (count > checkpoint.size and signed in hashes(line)):
        return f"the record on line {line} of {RECORDS} was added {sizes}"
    if signed in hashes(line):
        return f"the records were reordered: line {line} of {RECORDS} is out of place"
    if count < checkpoint.size and found in islice(folder.lines(LEAVES), line, None):
        return f"a record was dropped at line {line} of {RECORDS} {sizes}"
    windows = found is not None and next(islice(folder.lines(RECORDS), line - 1, None)).endswith(b"\r")
    return f"the record on line {line} of {RECORDS} was edited" + " (its line ending was changed)" * windows
