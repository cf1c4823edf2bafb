"""The format page's example, checked by its own words and without our code."""

import json
import re
from base64 import b64decode
from hashlib import sha256
from pathlib import Path

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.record import read_record
from tests.support import KEY, ORIGIN


def test_the_example_verifies_as_the_page_says_and_by_our_code():
    page = (Path(__file__).parents[2] / "docs/format.md").read_text()
    note, leaf, disclosure = re.findall(r"```\w+\n(.*?)\n```", page, re.DOTALL)[:3]
    name, key_id, key = re.search(r"this example is `(.*?)`", page)[1].split("+", 2)
    text, line = note.split("\n\n")
    signed, record, told = b64decode(line.split()[2]), json.loads(leaf), json.loads(disclosure)
    assert sha256(f"{name}\n".encode() + b64decode(key)).hexdigest()[:8] == key_id == signed[:4].hex()
    Ed25519PublicKey.from_public_bytes(b64decode(key)[1:]).verify(signed[4:], f"{text}\n".encode())
    assert b64decode(text.split()[2]) == sha256(b"\0" + leaf.encode()).digest()
    parts = "\n".join(str(record[field]) for field in ("origin", "sensor", "epoch", "sequence", "kind"))
    assert sha256(parts.encode()).hexdigest()[:32] == record["id"]
    sealed = sha256(bytes.fromhex(told["salt"]) + rfc8785.dumps(told["position"])).hexdigest()
    assert sealed == record["body"]["targets"][0]["hash"]

    assert Checkpoint.verified(f"{note}\n".encode(), [KEY.verifier]).size == 1
    assert read_record(ORIGIN, leaf.encode(), f"{disclosure}\n".encode()).id == record["id"]
