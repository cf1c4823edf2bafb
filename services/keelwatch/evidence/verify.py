"""The offline verifier. It trusts nothing in a bundle that does not lead back to a trusted key."""

from base64 import b64decode
from collections.abc import Iterator, Mapping
from itertools import islice, zip_longest
from pathlib import Path

import orjson

from keelwatch.core.errors import InputError, VerificationError
from keelwatch.core.ids import digest_of
from keelwatch.evidence.bundle import AWAITED, DISCLOSURES, EVIDENCE, LINKS, PROOFS, RECORDS, LogFolder, read_bundle
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.contents import Contents
from keelwatch.evidence.diagnose import diagnose
from keelwatch.evidence.history import History, Link
from keelwatch.evidence.merkle import Frontier, leaf_hash, verify_inclusion
from keelwatch.evidence.record import MALFORMED, discloses
from keelwatch.evidence.trust import Trust
from keelwatch.evidence.verdict import Verdict

type Disclosed = Mapping[tuple[str, int], bytes]
"""Positions that were handed over later, by record and target."""
_MAX_LINKS = 10_000


def verify_bundle(path: Path, trust: Trust, disclosed: Disclosed | None = None) -> list[Verdict]:
    unused = dict(disclosed or {})
    with read_bundle(path) as folders:
        verdicts = [_verify_log(folder, trust, unused) for folder in folders]
    if unused and not any(verdict.faults for verdict in verdicts):
        verdicts[-1].fail(f"a disclosed position belongs to no record in this bundle: {min(unused)[0]}")
    return verdicts


def read_disclosures(path: Path) -> Disclosed:
    disclosed = {}
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    told = orjson.loads(line)
                    disclosed[str(told["record"]), int(told["target"])] = line.encode()
            except MALFORMED:
                raise InputError(f"{path}: line {number} is not as `keelwatch log disclose` writes it") from None
    return disclosed


def _verify_log(folder: LogFolder, trust: Trust, disclosed: dict[tuple[str, int], bytes]) -> Verdict:
    verdict = Verdict(folder.prefix.rstrip("/") or ".", excerpt=PROOFS in folder.names)
    try:
        history = History(folder.checkpoint(), _links(folder), trust)
        verdict.origin, verdict.signed_records = history.checkpoint.origin, history.checkpoint.size
        contents = Contents(verdict, lambda digest: _picture_digest(folder, digest), "the record on line {}")
        positions = _Positions(folder, verdict, contents, disclosed)
        for line in _excerpt(folder, history.checkpoint) if verdict.excerpt else _whole(folder, history):
            if (record := contents.check(line)) and (targets := record["body"].get("targets")):
                positions.check(str(record.get("id")), targets)
        history.judge(verdict)
        positions.finish()
        awaited = {line.decode(errors="replace") for line in folder.lines(AWAITED)} if AWAITED in folder.names else ()
        contents.finish(awaited, withheld=DISCLOSURES not in folder.names)
        for name in sorted(folder.names):
            if name.startswith(f"{EVIDENCE}/") and name.removeprefix(f"{EVIDENCE}/") not in contents.present:
                verdict.fail(f"the picture {name} was added: no record names it")
    except VerificationError as error:
        verdict.faults = [str(error)]  # what else was noticed rests on records that are not genuine
    return verdict


def _links(folder: LogFolder) -> list[Link]:
    lines = list(islice(folder.lines(LINKS), _MAX_LINKS + 1)) if LINKS in folder.names else []
    if len(lines) > _MAX_LINKS:
        raise VerificationError(f"{LINKS} may hold {_MAX_LINKS:,} checkpoints")
    try:
        return [
            Link(told["checkpoint"].encode(), _hashes(told["proof"]) if "proof" in told else None)
            for told in map(orjson.loads, lines)
        ]
    except MALFORMED:
        raise VerificationError(f"{LINKS} was changed") from None


def _hashes(proof: list[str]) -> list[bytes]:
    return [b64decode(node, validate=True) for node in proof]


def _picture_digest(folder: LogFolder, digest: str) -> str | None:
    if (name := f"{EVIDENCE}/{digest}") not in folder.names:
        return None
    with folder.open(name) as file:
        return digest_of(file)


def _whole(folder: LogFolder, history: History) -> Iterator[bytes]:
    tree, checkpoint = Frontier(), history.checkpoint
    history.grow(tree, [])
    for lines in folder.pages(RECORDS):
        history.grow(tree, list(map(leaf_hash, lines)))
        yield from lines
    if (tree.size, tree.root()) != (checkpoint.size, checkpoint.root):
        raise VerificationError(diagnose(folder, checkpoint, tree.size))


def _excerpt(folder: LogFolder, checkpoint: Checkpoint) -> Iterator[bytes]:
    last = -1
    for number, (line, proof_line) in enumerate(zip_longest(folder.lines(RECORDS), folder.lines(PROOFS)), 1):
        if line is None or proof_line is None:
            raise VerificationError(f"{RECORDS} and {PROOFS} differ in length: line {number} is in only one")
        try:
            proof = orjson.loads(proof_line)
            verify_inclusion(leaf_hash(line), proof["index"], checkpoint.size, _hashes(proof["proof"]), checkpoint.root)
        except (VerificationError, *MALFORMED) as error:
            raise VerificationError(f"the record on line {number} of {RECORDS}, or its proof, was changed") from error
        if proof["index"] <= last:
            raise VerificationError(f"the records were reordered or repeated at line {number} of {RECORDS}")
        last = proof["index"]
        yield line


class _Positions:
    """Opens the targets' salted hashes."""

    def __init__(
        self, folder: LogFolder, verdict: Verdict, contents: Contents, disclosed: dict[tuple[str, int], bytes]
    ) -> None:
        self._verdict, self._contents, self._disclosed = verdict, contents, disclosed
        self._lines = folder.lines(DISCLOSURES) if DISCLOSURES in folder.names else None
        self._in_step = True

    def check(self, name: str, targets: object) -> None:
        for number, target in enumerate(targets if isinstance(targets, list) else ()):
            later = self._disclosed.pop((name, number), None)
            if later and not discloses(later, name, number, target):
                self._contents.fail("has a target whose position is not the one that was disclosed later")
            # After one fault the lines are out of step, and would all be blamed.
            if self._lines and self._in_step and not discloses(next(self._lines, b""), name, number, target):
                self._in_step = False
                self._contents.fail(f"has a target whose position in {DISCLOSURES} was changed or removed")
            if later or self._lines:
                self._verdict.positions += 1
            else:
                self._verdict.withheld = True

    def finish(self) -> None:
        if self._lines and self._in_step and next(self._lines, None) is not None:
            self._verdict.fail(f"{DISCLOSURES} holds a position that no record names")
