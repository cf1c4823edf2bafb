import json
from base64 import b64decode

from hypothesis import given
from hypothesis import strategies as st

from keelwatch.core.errors import VerificationError
from keelwatch.evidence import merkle
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.note import VerifierKey


def leaves(count):
    return [merkle.leaf_hash(str(n).encode()) for n in range(count)]


def root_by_the_rfc(hashes):
    if len(hashes) <= 1:
        return hashes[0] if hashes else merkle.EMPTY_ROOT
    split = 1 << (len(hashes) - 1).bit_length() - 1
    return merkle.node_hash(root_by_the_rfc(hashes[:split]), root_by_the_rfc(hashes[split:]))


def accepted(check, *arguments):
    try:
        check(*arguments)
    except VerificationError:
        return False
    return True


def cases(path):
    listed = [json.loads(line) for line in path.read_text().splitlines()]
    assert len(listed) == 98
    return [(case, [b64decode(node) for node in case["proof"] or ()]) for case in listed]


def test_a_frontier_gives_the_root_at_every_size_even_when_restored():
    tree, hashes = merkle.Frontier(), leaves(70)
    for size, leaf in enumerate(hashes):
        assert tree.root() == root_by_the_rfc(hashes[:size])
        tree = merkle.Frontier(tree.size, tree.packed())
        tree.append(leaf)


@given(st.lists(st.integers(0, 40), max_size=8))
def test_extending_by_batches_gives_the_same_root(sizes):
    tree, hashes = merkle.Frontier(), leaves(sum(sizes))
    for size in sizes:
        tree.extend(hashes[tree.size : tree.size + size])
        assert merkle.Frontier(tree.size, tree.packed()).root() == root_by_the_rfc(hashes[: tree.size])


@given(st.integers(1, 130), st.data())
def test_proofs_verify_and_prove_nothing_else(size, draw):
    hashes, index = leaves(size), draw.draw(st.integers(0, size - 1))
    tree, root, old_root = merkle.Tree(b"".join(hashes)), root_by_the_rfc(hashes), root_by_the_rfc(hashes[: index + 1])
    inclusion, consistency = tree.inclusion_proof(index), tree.consistency_proof(index + 1)
    other = merkle.leaf_hash(b"other")
    assert accepted(merkle.verify_inclusion, hashes[index], index, size, inclusion, root)
    assert not accepted(merkle.verify_inclusion, other, index, size, inclusion, root)
    assert not accepted(merkle.verify_inclusion, hashes[index], index + 1, size, inclusion, root)
    assert accepted(merkle.verify_consistency, index + 1, old_root, size, root, consistency)
    assert not accepted(merkle.verify_consistency, index + 1, other, size, root, consistency)


def test_published_inclusion_vectors(data):
    for case, proof in cases(data / "vectors/merkle-inclusion.jsonl"):
        arguments = (b64decode(case["leafHash"]), case["leafIdx"], case["treeSize"], proof, b64decode(case["root"]))
        assert accepted(merkle.verify_inclusion, *arguments) != case["wantErr"], case["name"]


def test_published_consistency_vectors(data):
    for case, proof in cases(data / "vectors/merkle-consistency.jsonl"):
        arguments = (case["size1"], b64decode(case["root1"]), case["size2"], b64decode(case["root2"]), proof)
        assert accepted(merkle.verify_consistency, *arguments) != case["wantErr"], case["name"]


def test_another_implementations_signed_log(data):
    log = data / "vectors/tessera-log"
    key, entries = VerifierKey.parse((log / "log.vkey").read_text()), (log / "tile/entries/000.p/15").read_bytes()
    tree = merkle.Frontier()
    for size in range(16):
        signed = Checkpoint.verified((log / f"checkpoint.{size}").read_bytes(), [key])
        assert (signed.size, signed.root) == (size, tree.root())
        end = 2 + int.from_bytes(entries[:2])
        tree.append(merkle.leaf_hash(entries[2:end]))
        entries = entries[end:]
