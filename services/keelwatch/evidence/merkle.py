"""The RFC 6962 Merkle tree over SHA-256: roots, and proofs of inclusion and consistency."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from hashlib import sha256

from keelwatch.core.errors import VerificationError

HASH_BYTES = 32
EMPTY_ROOT = sha256().digest()


def leaf_hash(record: bytes) -> bytes:
    return sha256(b"\0" + record).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


class Frontier:
    """The roots of a tree's complete subtrees, largest first: all that is needed to extend it."""

    def __init__(self, size: int = 0, packed: bytes = b"") -> None:
        if len(packed) != size.bit_count() * HASH_BYTES:
            raise VerificationError(f"the stored tree edge does not fit a log of {size} records")
        self.size = size
        self._peaks = unpacked(packed)

    def append(self, leaf: bytes) -> None:
        carry = self.size
        while carry & 1:
            leaf = node_hash(self._peaks.pop(), leaf)
            carry >>= 1
        self._peaks.append(leaf)
        self.size += 1

    def extend(self, leaves: list[bytes]) -> None:
        """The same as appending each, but a level at a time."""
        nodes, carry, lower = leaves, self.size, []
        while nodes:
            if carry & 1:
                nodes = [self._peaks.pop(), *nodes]
            if len(nodes) & 1:
                lower.append(nodes[-1])
            nodes, carry = list(map(node_hash, nodes[::2], nodes[1::2], strict=False)), carry >> 1
        self._peaks += reversed(lower)
        self.size += len(leaves)

    def root(self) -> bytes:
        root = self._peaks[-1] if self._peaks else EMPTY_ROOT
        for peak in self._peaks[-2::-1]:
            root = node_hash(peak, root)
        return root

    def packed(self) -> bytes:
        return b"".join(self._peaks)

    def closed_by(self, leaf: bytes, last: int) -> bytes:
        """The root of the subtree that holds the `last` leaves of this tree and one more."""
        for peak in self._peaks[::-1][: last.bit_count()]:
            leaf = node_hash(peak, leaf)
        return leaf


class Proofs(ABC):
    """Proofs from any tree that can tell its nodes."""

    size: int

    def inclusion_proof(self, index: int) -> list[bytes]:
        return self._siblings(index, 0)

    def consistency_proof(self, old_size: int) -> list[bytes]:
        if old_size in (0, self.size):
            return []
        height = _trailing_zeros(old_size)
        last_subtree = (old_size >> height) - 1
        # If the old tree is one complete subtree, the checker has that root already.
        return [self._node(height, last_subtree)] * (last_subtree > 0) + self._siblings(last_subtree, height)

    def _siblings(self, index: int, height: int) -> list[bytes]:
        levels = range(height, (self.size - 1).bit_length())
        return [node for level in levels if (node := self._node(level, (index >> (level - height)) ^ 1))]

    @abstractmethod
    def _node(self, level: int, index: int) -> bytes:
        """Empty if it lies beyond the tree."""


class Tree(Proofs):
    """Every level of a tree, packed. It takes 64 bytes a record."""

    def __init__(self, packed_leaves: bytes) -> None:
        self.size = len(packed_leaves) // HASH_BYTES
        self._levels = [packed_leaves]
        while len(level := self._levels[-1]) > HASH_BYTES:
            above = bytearray()
            for n in range(0, len(level), 2 * HASH_BYTES):
                left, right = level[n : n + HASH_BYTES], level[n + HASH_BYTES : n + 2 * HASH_BYTES]
                above += node_hash(left, right) if right else left
            self._levels.append(bytes(above))

    def _node(self, level: int, index: int) -> bytes:
        return self._levels[level][index * HASH_BYTES : (index + 1) * HASH_BYTES]


def unpacked(hashes: bytes) -> list[bytes]:
    return [hashes[n : n + HASH_BYTES] for n in range(0, len(hashes), HASH_BYTES)]


def verify_inclusion(leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> None:
    if not 0 <= index < size or len(leaf) != HASH_BYTES or _climb(leaf, index, size - 1, proof)[1] != root:
        raise VerificationError(f"the proof does not place the record at index {index} of the signed log")


def verify_consistency(old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]) -> None:
    if 0 < old_size == size and not proof and old_root == root:
        return
    if 0 < old_size < size and proof:
        height = _trailing_zeros(old_size)
        start, *rest = [old_root, *proof] if old_size.bit_count() == 1 else proof
        if _climb(start, (old_size - 1) >> height, (size - 1) >> height, rest) == (old_root, root):
            return
    raise VerificationError(f"the proof does not show that the log of {size} records extends that of {old_size}")


def _climb(node: bytes, index: int, last: int, siblings: Sequence[bytes]) -> tuple[bytes, bytes]:
    """The roots of the tree that ends at this node, and of the whole tree."""
    sides = []
    while last:
        if index & 1 or index < last:
            sides.append(index & 1)
        index, last = index >> 1, last >> 1
    if len(siblings) != len(sides) or any(len(sibling) != HASH_BYTES for sibling in siblings):
        raise VerificationError("the proof has the wrong length")
    prefix = node
    for on_the_left, sibling in zip(sides, siblings, strict=True):
        if on_the_left:
            prefix, node = node_hash(sibling, prefix), node_hash(sibling, node)
        else:
            node = node_hash(node, sibling)
    return prefix, node


def _trailing_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1
