"""Holds a log's checkpoint against its other checkpoints: those that witnesses signed, and those that were kept."""

from collections.abc import Sequence
from typing import NamedTuple

from keelwatch.core.clock import utc_text
from keelwatch.core.errors import VerificationError
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.merkle import Frontier
from keelwatch.evidence.trust import Trust
from keelwatch.evidence.verdict import Verdict


class Link(NamedTuple):
    """Another checkpoint of the same log."""

    note: bytes
    proof: Sequence[bytes] | None = None
    """Of consistency between the smaller of the two and the larger."""


class History:
    def __init__(self, note: bytes, links: Sequence[Link], trust: Trust) -> None:
        self._note, self._trust = note, trust
        try:
            origin = Checkpoint.claimed(note).origin
            self.keyring = trust.keyring(origin, [note, *(link.note for link in links)])
            self.checkpoint = self.keyring.verified(note)
            self._links = [(Checkpoint.claimed(link.note), link) for link in links]
        except VerificationError as error:
            raise VerificationError(f"the checkpoint is refused: {error}") from error
        self._kept = trust.kept.get(origin, [])
        wanted = {other.size for other, _ in self._links} | {kept.checkpoint.size for kept in self._kept}
        self._wanted = sorted(wanted, reverse=True)
        self._roots = {self.checkpoint.size: self.checkpoint.root}

    def grow(self, tree: Frontier, leaves: list[bytes]) -> None:
        """Extends the tree that is being rebuilt from all the records, and notes the roots that it passes."""
        start = tree.size
        while self._wanted and self._wanted[-1] <= start + len(leaves):
            tree.extend(leaves[tree.size - start : self._wanted.pop() - start])
            self._roots.setdefault(tree.size, tree.root())
        tree.extend(leaves[tree.size - start :])

    def judge(self, verdict: Verdict) -> None:
        """Once the records are known to give the checkpoint's root."""
        ours = self.checkpoint
        agreed = [(ours.size, self._note)]
        for other, link in self._links:
            if self._linked(other, link):
                agreed.append((min(other.size, ours.size), link.note))
                verdict.known_records = max(verdict.known_records, other.size if other.size > ours.size else 0)
        if (longest := max((kept.checkpoint.size for kept in self._kept), default=0)) > ours.size:
            raise VerificationError(
                f"the log has {ours.size} records, but a kept checkpoint shows {longest}: "
                "it was cut short, unless it was copied before that checkpoint was made"
            )
        for kept in (kept for kept in self._kept if kept.checkpoint.size in self._roots):
            self._compare(kept.checkpoint, kept.note, "a kept checkpoint")
            agreed.append((size := kept.checkpoint.size, kept.note))
            verdict.unchanged_since_kept = max(verdict.unchanged_since_kept, size)
            if kept.stamped_at_us and size > verdict.stamped:
                verdict.stamped, verdict.stamped_at_us = size, kept.stamped_at_us
        agreed.sort(reverse=True)
        for size, note in agreed:
            if cosignature := self._trust.cosignature(note):
                verdict.witnessed, (verdict.witnessed_at_us, verdict.witness) = size, cosignature
                break
        verdict.key_changes = len(self.keyring.handovers)
        self._heed_revocation(agreed)

    def _linked(self, other: Checkpoint, link: Link) -> bool:
        ours = self.checkpoint
        if other.origin != ours.origin:
            raise VerificationError("it comes with a checkpoint of another log")
        if other.size in self._roots:
            self._compare(other, link.note, "an earlier checkpoint")
        elif link.proof is not None:
            earlier, later = sorted((ours, other), key=lambda one: one.size)
            later.verify_extends(earlier, link.proof)
            self._roots[other.size] = other.root
        elif other.size > ours.size and not any(later.size > other.size for later, _ in self._links):
            raise VerificationError(f"the log has {ours.size} records, but shore saw {other.size}: it was cut short")
        if other.size > ours.size and other.size in self._roots:
            self.keyring.verified(link.note)
        return other.size in self._roots

    def _compare(self, other: Checkpoint, note: bytes, what: str) -> None:
        if self._roots[other.size] != other.root:
            blame = "history was rewritten" if self.keyring.signers(note) else "no key of this log signed that one"
            raise VerificationError(f"the first {other.size} records differ from {what}: {blame}")

    def _heed_revocation(self, agreed: list[tuple[int, bytes]]) -> None:
        times = [self._trust.revoked.get(key) for key in self.keyring.signers(self._note)]
        if None not in times:
            at_us = max(filter(None, times), default=0)
            safe = next((size for size, note in agreed if self._trust.predates(note, at_us)), 0)
            if safe < self.checkpoint.size:
                raise VerificationError(
                    f"its key is revoked as of {utc_text(at_us)}. The first {safe} records are known to be from "
                    f"before then; the other {self.checkpoint.size - safe} could be anyone's"
                )
