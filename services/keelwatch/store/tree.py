"""Proofs from a stored log, without reading all of it: each checkpoint keeps the edge of its tree."""

from sqlalchemy import Connection, bindparam, select

from keelwatch.core.errors import StoreError
from keelwatch.evidence.merkle import Frontier, Proofs, leaf_hash
from keelwatch.store.log import latest_row
from keelwatch.store.schema import checkpoints, records

_LEAVES = select(records.c.position, records.c.leaf).where(
    records.c.origin == bindparam("origin"), records.c.position.between(bindparam("first"), bindparam("last"))
)


def frontier_at(connection: Connection, origin: str, size: int) -> Frontier:
    return _Edges(connection, origin).at(size)


class StoredTree(Proofs):
    """The tree of a log's first `size` records."""

    def __init__(self, connection: Connection, origin: str, size: int) -> None:
        self.size = size
        self._edges = _Edges(connection, origin)
        self._nodes: dict[tuple[int, int], bytes] = {}

    def _node(self, level: int, index: int) -> bytes:
        start, end = index << level, min((index + 1) << level, self.size)
        if start >= end:
            return b""
        if (level, index) not in self._nodes:
            # One leaf short of its end, the node's parts are still separate peaks of the edge.
            self._nodes[level, index] = self._edges.at(end - 1).closed_by(self._edges.leaf(end - 1), end - 1 - start)
        return self._nodes[level, index]


class _Edges:
    def __init__(self, connection: Connection, origin: str) -> None:
        self._connection, self._origin = connection, origin
        self._leaves: dict[int, bytes] = {}

    def at(self, size: int) -> Frontier:
        nearest = latest_row(self._connection, checkpoints, self._origin, size)
        tree = Frontier(nearest.size, nearest.frontier) if nearest else Frontier()
        if any(position not in self._leaves for position in range(tree.size, size)):
            self._read(tree.size, size)
        tree.extend(list(map(self.leaf, range(tree.size, size))))
        return tree

    def leaf(self, position: int) -> bytes:
        if position not in self._leaves:
            self._read(position, position)
        if position not in self._leaves:
            raise StoreError(f"the log {self._origin} has lost record {position + 1}; run `keelwatch log audit`")
        return self._leaves[position]

    def _read(self, first: int, last: int) -> None:
        rows = self._connection.execute(_LEAVES, {"origin": self._origin, "first": first, "last": last})
        self._leaves |= {position: leaf_hash(leaf) for position, leaf in rows}
