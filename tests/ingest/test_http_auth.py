import hashlib
import itertools
from urllib.request import parse_http_list, parse_keqv_list

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.core.errors import InputError
from keelwatch.ingest.http_auth import (
    CameraAuth,
    CameraLoginError,
    Challenge,
    build_digest_header,
    parse_challenges,
)

URL = "http://camera.example/snapshot?channel=1"
DIGEST = 'Digest realm="r", nonce="n", qop="auth"'
HASH_NAMES = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}


def parse_fields(header):
    return parse_keqv_list(parse_http_list(header.removeprefix("Digest ")))


def request_through(respond, password="right", request_count=1):
    """Return the Authorization header of each request. `respond` maps that header to challenges, or None for 200."""
    sent_headers = []

    def handle_request(request):
        sent_headers.append(request.headers.get("authorization"))
        challenges = respond(sent_headers[-1])
        headers = [("www-authenticate", challenge) for challenge in challenges or ()]
        return httpx.Response(200 if challenges is None else 401, headers=headers)

    with httpx.Client(auth=CameraAuth("me", password), transport=httpx.MockTransport(handle_request)) as client:
        for _ in range(request_count):
            assert client.get(URL).status_code == 200
    return sent_headers


def test_sha_512_256_matches_the_corrected_example_of_rfc_7616():
    parameters = {"realm": "api@example.org", "qop": "auth", "algorithm": "SHA-512-256", "userhash": "true"}
    challenge = Challenge("digest", parameters | {"nonce": "5TsQWLVdgBdmrQ0XsxbDODV+57QdFR34I9HAbC/RVvkK"})
    request = httpx.Request("GET", "http://api.example.org/doe.json")
    client_nonce = "NTg6RKcb9boFIAS3KrFK9BGeh+iDa/sm6jUMp2wds69v"
    fields = parse_fields(build_digest_header(challenge, "Jäsøn Doe", "Secret, or not?", request, 1, client_nonce))
    assert fields["username"] == "793263caabb707a56211940d90411ea4a575adeccb7e360aeb624ed06ece9b0b"
    assert fields["response"] == "3798d4131c277846293534c3edc11bd8a5e4cdcbff78b05db9d95eeb1cec68a5"


@pytest.mark.parametrize("qop", ["auth", "auth-int", ""])
@pytest.mark.parametrize("algorithm", [*HASH_NAMES, "MD5-sess", "SHA-512-256-sess"])
def test_each_digest_variant_is_accepted(algorithm, qop):
    def compute_hash(text):
        return hashlib.new(HASH_NAMES[algorithm.removesuffix("-sess")], text.encode()).hexdigest()

    def verify_digest(header):
        if not header:
            return [f'Digest realm="r", nonce="n", opaque="o", algorithm={algorithm}, qop="{qop}"']
        fields = parse_fields(header)
        secret = compute_hash("me:r:right")
        if algorithm.endswith("-sess"):
            secret = compute_hash(f"{secret}:n:{fields['cnonce']}")
        body_hash = f":{compute_hash('')}" if qop == "auth-int" else ""
        counters = f"{fields['nc']}:{fields['cnonce']}:{qop}:" if qop else ""
        expected = compute_hash(f"{secret}:n:{counters}{compute_hash(f'GET:/snapshot?channel=1{body_hash}')}")
        assert (fields["response"], fields["opaque"], fields.get("qop", "")) == (expected, "o", qop)
        return None

    sent_headers = request_through(verify_digest, request_count=2)
    assert len(sent_headers) == 3
    assert parse_fields(sent_headers[2]).get("nc") == ("00000002" if qop else None)


@pytest.mark.parametrize(
    "challenges",
    [
        [f'Basic realm="a, Digest b", {DIGEST}'],
        [f"Basic, {DIGEST}"],
        ['Basic realm="r"', DIGEST],
        [f'Negotiate YWJj==, Digest nonce="x", algorithm=SHA-3, Basic realm="r", {DIGEST}'],
    ],
)
def test_digest_is_preferred_to_basic(challenges):
    first, second = request_through(lambda header: None if header else challenges)
    assert (first, second.split()[0], parse_fields(second)["nonce"]) == (None, "Digest", "n")


@pytest.mark.parametrize("challenges", [[DIGEST], ['Basic realm="r"'], [f'Basic realm="r", {DIGEST}'], []])
def test_a_wrong_password_is_sent_once(challenges):
    sent_headers = []
    with pytest.raises(CameraLoginError):
        request_through(lambda header: sent_headers.append(header) or challenges, password="wrong")
    assert [bool(header) for header in sent_headers] == [False, True]


def test_an_expired_nonce_is_not_a_login_failure():
    responses = iter([[DIGEST], ['Digest nonce="second", stale=TRUE'], None, ['Digest nonce="third"'], None])
    sent_headers = request_through(lambda _: next(responses), request_count=2)
    assert [parse_fields(header)["nonce"] for header in sent_headers[1:]] == ["n", "second", "second", "third"]


def test_an_unsupported_challenge_is_named_and_gets_no_password():
    with pytest.raises(InputError, match=r"unsupported.*SHA-3"):
        request_through(lambda header: None if header else ['Digest nonce="n", algorithm=SHA-3'])


def test_a_realm_outside_ascii_is_hashed_as_its_bytes():
    realm = "Câmera".encode()
    responses = itertools.chain([[b'Digest nonce="n", realm="%s"' % realm]], itertools.repeat(None))
    header = request_through(lambda _: next(responses))[1]
    secret = hashlib.md5(b"me:%s:right" % realm).hexdigest()
    target = hashlib.md5(b"GET:/snapshot?channel=1").hexdigest()
    assert parse_fields(header)["response"] == hashlib.md5(f"{secret}:n:{target}".encode()).hexdigest()


@given(st.text(st.characters(min_codepoint=32, max_codepoint=255)))
def test_any_quoted_value_survives_a_round_trip(realm):
    challenge = Challenge("digest", {"realm": realm, "nonce": "n"})
    (parsed,) = parse_challenges(build_digest_header(challenge, "me", "p", httpx.Request("GET", URL), 1, "c"))
    assert (parsed.parameters["realm"], parsed.parameters["nonce"]) == (realm, "n")
