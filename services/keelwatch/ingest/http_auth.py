"""HTTP Digest (RFC 7616) and Basic authentication for cameras.

httpx's own Digest lacks SHA-512-256 and auth-int, and reads only one challenge from each header.
"""

import hashlib
import re
import secrets
from base64 import b64encode
from collections.abc import Generator
from dataclasses import dataclass, field
from urllib.parse import quote

import httpx

from keelwatch.core.errors import InputError

LOGIN_RETRY_S = 300
"""The delay after a CameraLoginError. Cameras lock an account after a few failures in quick succession."""
_HASH_NAMES = {"MD5": "md5", "SHA": "sha1", "SHA-256": "sha256", "SHA-512": "sha512", "SHA-512-256": "sha512_256"}
_SESSION_SUFFIX = "-SESS"
_HEADER_ENCODING = "latin-1"
"""Maps each byte to one character, so that a realm is hashed and echoed exactly as the camera sent it."""
_SCHEME_OR_PARAMETER = re.compile(r'([^\s,="]+)(?:\s*(=)\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?')


class CameraLoginError(InputError):
    """The camera rejected the username or password. Wait LOGIN_RETRY_S before the next attempt."""


@dataclass
class Challenge:
    """One challenge of a WWW-Authenticate header. The scheme and the parameter names are in lower case."""

    scheme: str
    parameters: dict[str, str] = field(default_factory=dict)

    @property
    def algorithm(self) -> str:
        """The Digest algorithm, in upper case."""
        return self.parameters.get("algorithm", "MD5").upper()

    @property
    def hash_name(self) -> str | None:
        """hashlib's name for the algorithm, or None if it is unsupported."""
        return _HASH_NAMES.get(self.algorithm.removesuffix(_SESSION_SUFFIX))

    @property
    def qop(self) -> str | None:
        """The quality of protection to use: empty if the camera offers none (RFC 2069), None if unsupported."""
        offered = self.parameters.get("qop", "").lower().replace(",", " ").split()
        if not offered:
            return ""
        return next((qop for qop in ("auth", "auth-int") if qop in offered), None)

    def is_true(self, parameter: str) -> bool:
        """Return whether the flag `parameter` is set."""
        return self.parameters.get(parameter, "").lower() == "true"


def parse_challenges(header: str) -> list[Challenge]:
    """Return the challenges of a WWW-Authenticate value, in order. Malformed parts are skipped."""
    challenges: list[Challenge] = []
    for name, equals_sign, quoted_value, token_value in _SCHEME_OR_PARAMETER.findall(header):
        if not equals_sign:
            challenges.append(Challenge(name.lower()))
        elif challenges:
            challenges[-1].parameters[name.lower()] = token_value or re.sub(r"\\(.)", r"\1", quoted_value)
    return challenges


def select_challenge(challenges: list[Challenge]) -> Challenge:
    """Return the camera's first supported Digest challenge, or else Basic, which sends the password itself."""
    for challenge in challenges:
        is_supported = challenge.hash_name and challenge.qop is not None and "nonce" in challenge.parameters
        if challenge.scheme == "digest" and is_supported:
            return challenge
    if not challenges or any(challenge.scheme == "basic" for challenge in challenges):
        return Challenge("basic")
    offered = challenges[0]
    description = f"digest with algorithm={offered.algorithm}" if offered.scheme == "digest" else offered.scheme
    raise InputError(f"its authentication challenge is unsupported or malformed: {description[:60]!r}")


def build_digest_header(
    challenge: Challenge, username: str, password: str, request: httpx.Request, nonce_count: int, client_nonce: str
) -> str:
    """Return the Authorization value that answers a supported Digest `challenge`, with one character for each byte."""

    def compute_hash(*parts: str) -> str:
        assert challenge.hash_name
        return hashlib.new(challenge.hash_name, ":".join(parts).encode(_HEADER_ENCODING)).hexdigest()

    realm = challenge.parameters.get("realm", "")
    nonce = challenge.parameters["nonce"]
    uri = request.url.raw_path.decode()
    count = f"{nonce_count:08x}"
    encoded_username = username.encode().decode(_HEADER_ENCODING)
    secret_hash = compute_hash(encoded_username, realm, password.encode().decode(_HEADER_ENCODING))
    if challenge.algorithm.endswith(_SESSION_SUFFIX):
        secret_hash = compute_hash(secret_hash, nonce, client_nonce)
    if challenge.qop == "auth-int":
        request_hash = compute_hash(request.method, uri, compute_hash(request.content.decode(_HEADER_ENCODING)))
    else:
        request_hash = compute_hash(request.method, uri)
    qop_parts = (count, client_nonce, challenge.qop) if challenge.qop else ()
    response = compute_hash(secret_hash, nonce, *qop_parts, request_hash)

    quoted = {"username": encoded_username, "realm": realm, "nonce": nonce, "uri": uri, "response": response}
    tokens = {"algorithm": quote(challenge.parameters.get("algorithm", "MD5"))}
    if challenge.is_true("userhash"):
        quoted["username"] = compute_hash(encoded_username, realm)
        tokens["userhash"] = "true"
    if "opaque" in challenge.parameters:
        quoted["opaque"] = challenge.parameters["opaque"]
    if challenge.qop:
        tokens |= {"qop": challenge.qop, "nc": count}
    if challenge.qop or challenge.algorithm.endswith(_SESSION_SUFFIX):
        quoted["cnonce"] = client_nonce
    fields = [f'{name}="{_escape_quotes(value)}"' for name, value in quoted.items()]
    fields += [f"{name}={value}" for name, value in tokens.items()]
    return f"Digest {', '.join(fields)}"


def _escape_quotes(value: str) -> str:
    return re.sub(r'["\\]', r"\\\g<0>", value)


class CameraAuth(httpx.Auth):
    """Sends no credentials before the camera's challenge, and a wrong password only once."""

    def __init__(self, username: str, password: str) -> None:
        self._username = username
        self._password = password
        self._challenge: Challenge | None = None
        self._nonce_count = 0

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response]:
        """Send `request`, answering a 401. Raise CameraLoginError if the camera rejects the answer."""
        response = yield self._authorize(request)
        if response.status_code != httpx.codes.UNAUTHORIZED:
            return
        self._read_challenge(response, request)
        response = yield self._authorize(request)
        if response.status_code == httpx.codes.UNAUTHORIZED:
            challenge = self._read_challenge(response, request)
            if challenge.is_true("stale"):  # the password was correct, but the nonce had expired
                response = yield self._authorize(request)
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise CameraLoginError("it refused the username or password")

    def _read_challenge(self, response: httpx.Response, request: httpx.Request) -> Challenge:
        values = [value for name, value in response.headers.raw if name.lower() == b"www-authenticate"]
        self._challenge = select_challenge(parse_challenges(b", ".join(values).decode(_HEADER_ENCODING)))
        self._nonce_count = 0
        response.cookies.set_cookie_header(request)  # some cameras bind the nonce to a session cookie
        return self._challenge

    def _authorize(self, request: httpx.Request) -> httpx.Request:
        if not self._challenge:
            return request
        if self._challenge.scheme == "basic":
            header = "Basic " + b64encode(f"{self._username}:{self._password}".encode()).decode()
        else:
            self._nonce_count += 1
            header = build_digest_header(
                self._challenge, self._username, self._password, request, self._nonce_count, secrets.token_hex(8)
            )
        request.headers.encoding = _HEADER_ENCODING
        request.headers["Authorization"] = header
        return request
