"""Single sign-on: OpenID Connect's code flow with PKCE. All of its state follows from one secret in a cookie."""

import hashlib
import hmac
import logging
from base64 import urlsafe_b64encode
from typing import Any
from urllib.parse import quote

import httpx
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from keelwatch.core.http_client import create_http_client
from keelwatch.core.settings_types import read_secret
from keelwatch.evidence.record import MALFORMED
from keelwatch.shore.access import Forbidden, Principal, Unauthenticated, plain_name
from keelwatch.shore.console_settings import Oidc, protected_address

CALLBACK = "/auth/oidc/callback"
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "ES256", "ES384"]
_RISING = ("auditor", "operator", "admin")
_TIMEOUT_S, _LEEWAY_S = 10, 60
log = logging.getLogger(__name__)


class Provider:
    def __init__(self, settings: Oidc, console_url: str) -> None:
        self._settings, self._return_to = settings, console_url + CALLBACK
        self._login = quote(settings.client_id, safe=""), quote(read_secret(settings.client_secret_file), safe="")
        self._client = create_http_client(settings.tls, _TIMEOUT_S, proxy=settings.proxy)

    def sign_in_url(self, secret: str) -> str:
        challenge = urlsafe_b64encode(hashlib.sha256(_derived(secret, "verifier").encode()).digest())
        request = {
            "response_type": "code",
            "client_id": self._settings.client_id,
            "redirect_uri": self._return_to,
            "scope": " ".join(dict.fromkeys(("openid", *self._settings.scopes))),
            "state": _derived(secret, "state"),
            "nonce": _derived(secret, "nonce"),
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        try:
            return str(httpx.URL(self._endpoints()["authorization_endpoint"]).copy_merge_params(request))
        except (httpx.HTTPError, *MALFORMED) as error:
            raise _failed(error) from None

    def identify(self, secret: str, state: str, code: str) -> tuple[Principal, str]:
        """Who came back, and the provider's lasting name for them."""
        if not (secret and hmac.compare_digest(state.encode(), _derived(secret, "state").encode())):
            raise Unauthenticated("this sign-in was not begun in this browser, or took too long")
        try:
            claims = self._claims(secret, code)
        except (httpx.HTTPError, JoseError, *MALFORMED) as error:
            raise _failed(error) from None
        return principal_from(self._settings, claims), str(claims["sub"])

    def _claims(self, secret: str, code: str) -> dict[str, Any]:
        endpoints, client_id = self._endpoints(), self._settings.client_id
        grant = {"grant_type": "authorization_code", "code": code, "redirect_uri": self._return_to}
        grant["code_verifier"] = _derived(secret, "verifier")
        tokens = self._client.post(endpoints["token_endpoint"], data=grant, auth=self._login).raise_for_status().json()
        keys = KeySet.import_key_set(self._client.get(endpoints["jwks_uri"]).raise_for_status().json())
        claims = jwt.decode(tokens["id_token"], keys, _ALGORITHMS).claims
        jwt.JWTClaimsRegistry(
            leeway=_LEEWAY_S,
            iss={"essential": True, "value": endpoints["issuer"]},
            aud={"essential": True, "value": client_id},
            azp={"value": client_id},
            nonce={"essential": True, "value": _derived(secret, "nonce")},
            exp={"essential": True},
            sub={"essential": True},
        ).validate(claims)
        return claims

    def _endpoints(self) -> dict[str, Any]:
        issuer = self._settings.issuer.rstrip("/")
        found: dict[str, Any] = self._client.get(f"{issuer}/.well-known/openid-configuration").raise_for_status().json()
        if found["issuer"].rstrip("/") != issuer:
            raise ValueError("the provider names another issuer")
        for name in ("authorization_endpoint", "token_endpoint", "jwks_uri"):
            protected_address(found[name].partition("?")[0])
        return found


def principal_from(settings: Oidc, claims: dict[str, Any]) -> Principal:
    """The highest role that is granted, in the fleets for which that role is granted."""
    verified = claims.get("email_verified") in (True, "true")
    values = claims.get(settings.claim) if settings.claim != "email" or verified else None
    values = values if isinstance(values, list) else [values]
    if not (grants := [grant for value, grant in settings.grants.items() if value in values]):
        raise Forbidden("you signed in, but have been given no role here")
    role = max((grant.role for grant in grants), key=_RISING.index)
    reach = [grant.fleets for grant in grants if grant.role == role]
    name = (verified and claims.get("email")) or claims.get("preferred_username") or claims["sub"]
    fleets = None if None in reach else frozenset[str]().union(*filter(None, reach))
    return Principal(f"{plain_name(str(name)[:90], 'your name at the provider')} (SSO)", role, fleets)


def _derived(secret: str, purpose: str) -> str:
    return hmac.digest(secret.encode(), purpose.encode(), "sha256").hex()


def _failed(error: Exception) -> Unauthenticated:
    log.warning("single sign-on failed: %s: %s", type(error).__name__, error)
    return Unauthenticated("single sign-on failed; the server's log says why")
