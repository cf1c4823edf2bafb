"""Time stamps from OpenSSL, with the authority's certificates in every order."""

import itertools
from dataclasses import replace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.core.clock import now_us
from keelwatch.core.errors import VerificationError
from keelwatch.evidence.publication import Publication
from tests.certificates import create_self_signed, run_openssl

CONFIG = """
[tsa]
default_tsa = test
[test]
serial = serial
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha512
ess_cert_id_alg = sha256
"""


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("tsa")


@pytest.fixture(scope="module")
def chain(directory):
    ca_usage = "-addext keyUsage=critical,keyCertSign"
    signer_usage = "-addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=critical,CA:FALSE"
    root = create_self_signed(directory, "root", ca_usage)
    issuer = create_self_signed(directory, "issuer", f"-CA root.crt -CAkey root.key {ca_usage}")
    signer = create_self_signed(directory, "signer", f"-CA issuer.crt -CAkey issuer.key {signer_usage}")
    (directory / "chain.pem").write_text(issuer.path.read_text() + root.path.read_text())
    return [x509.load_pem_x509_certificate(certificate.path.read_bytes()) for certificate in (root, issuer, signer)]


@pytest.fixture(scope="module")
def publication(directory, chain):
    unstamped = Publication([b"a checkpoint\n"])
    (directory / "tsa.cnf").write_text(CONFIG)
    (directory / "query").write_bytes(unstamped.stamp_request())
    command = "ts -reply -config tsa.cnf -queryfile query -signer signer.crt -inkey signer.key -chain chain.pem"
    return replace(unstamped, stamp=run_openssl(directory, command))


def test_a_stamp_verifies_with_its_certificates_in_any_order(publication, chain):
    encoded = [certificate.public_bytes(Encoding.DER) for certificate in chain]
    original_order = b"".join(sorted(encoded, key=publication.stamp.index))
    assert original_order in publication.stamp
    for order in itertools.permutations(encoded):
        reordered = replace(publication, stamp=publication.stamp.replace(original_order, b"".join(order)))
        reordered.check_stamp()
        assert abs(reordered.stamped_at_us(chain[:1]) - now_us()) < 600e6
        with pytest.raises(VerificationError):
            replace(reordered, notes=[b"another checkpoint\n"]).stamped_at_us(chain[:1])


@given(st.integers(0, 300), st.binary(max_size=8))
def test_a_truncated_stamp_is_refused(publication, length, suffix):
    with pytest.raises(VerificationError):
        replace(publication, stamp=publication.stamp[:length] + suffix).check_stamp()
