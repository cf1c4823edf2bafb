import time

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import KeySet, OctKey, RSAKey
from oidc_provider_mock import User, run_server_in_thread

from keelwatch.console.oidc import Provider, principal_from
from keelwatch.shore.access import Forbidden, Unauthenticated
from keelwatch.shore.console_settings import Oidc
from stack.servers import HOST, free_port
from tests.console.support import Visitor

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
GRANTS = {
    "desk": {"role": "operator", "fleets": "north"},
    "relief": {"role": "operator", "fleets": ["south"]},
    "audit": {"role": "auditor"},
}
PEOPLE = [
    User(sub="1", claims={"email": "kim@example.com", "email_verified": True, "groups": ["desk", "canteen"]}),
    User(sub="2", claims={"groups": ["canteen"]}),
]


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "secret").write_text("s3cret")
    return {"client_id": "console", "client_secret_file": str(tmp_path / "secret"), "grants": GRANTS}


def test_signing_in_through_a_provider(new_office, settings):
    with run_server_in_thread(require_nonce=True, user_claims=PEOPLE) as provider:
        port, oidc = free_port(), settings | {"issuer": f"http://{HOST}:{provider.server_port}"}
        console = {"url": f"http://{HOST}:{port}", "oidc": oidc}
        first, second = new_office(console=console), new_office(console=console)

        def way_back(visitor, subject):
            """To another replica than the one at which it began."""
            away = visitor.get("/auth/oidc").headers["location"]
            assert "code_challenge_method=S256" in away
            return visitor.post(away, data={"sub": subject}).headers["location"].replace(console["url"], second.url)

        kim, cook, victim = (Visitor(first.url) for _ in range(3))
        back = way_back(kim, "1")
        victim.get("/auth/oidc")
        assert "refused" in victim.get(back).headers["location"]  # another browser cannot finish it
        kim.get(back)
        assert (
            kim.api("me").items() >= {"name": "kim@example.com (SSO)", "role": "operator", "fleets": ["north"]}.items()
        )
        assert "refused=Forbidden" in cook.get(way_back(cook, "2")).headers["location"]
        assert [one.get("/api/v1/me").status_code for one in (cook, victim)] == [401, 401]
    assert "refused" in victim.get("/auth/oidc").headers["location"]  # the provider is down
    assert "key=" not in first.said[0]


KEY, OTHER_KEY = (RSAKey.generate_key(2048, {"kid": "k"}) for _ in range(2))


@pytest.mark.parametrize(
    ("change", "key"),
    [
        (None, KEY),
        ({}, OTHER_KEY),
        ({}, OctKey.generate_key(256, {"kid": "k"})),
        *(({name: value}, KEY) for name in ("iss", "aud", "nonce", "azp") for value in ("other", ["other"])),
        *(({name: None}, KEY) for name in ("iss", "aud", "nonce", "exp", "sub")),
        ({"exp": 1}, KEY),
    ],
)
def test_only_a_token_for_this_very_sign_in_is_believed(settings, change, key):
    issuer = f"http://{HOST}:1"
    provider = Provider(Oidc(**settings, issuer=issuer), issuer)

    def answer(request):
        if request.url.path == "/token":
            claims = {"iss": issuer, "aud": "console", "sub": "1", "exp": int(time.time()) + 60, "groups": "desk"}
            claims = {n: v for n, v in (claims | {"nonce": asked["nonce"]} | (change or {})).items() if v is not None}
            header = {"alg": "HS256" if isinstance(key, OctKey) else "RS256", "kid": "k"}
            return httpx.Response(200, json={"id_token": jwt.encode(header, claims, key)})
        places = {"authorization_endpoint": issuer, "token_endpoint": f"{issuer}/token", "jwks_uri": issuer}
        return httpx.Response(200, json={"issuer": issuer} | places | KeySet([KEY]).as_dict(private=False))

    provider._client = httpx.Client(transport=httpx.MockTransport(answer))
    asked = httpx.URL(provider.sign_in_url("cookie")).params
    if change is None:
        assert provider.identify("cookie", asked["state"], "code")[0].name == "1 (SSO)"
    else:
        with pytest.raises(Unauthenticated):
            provider.identify("cookie", asked["state"], "code")


def test_grants_never_add_up_to_more_than_was_given(settings):
    oidc = Oidc(**settings, issuer="https://example.com")
    who = principal_from(oidc, {"sub": "1", "email": "boss@example.com", "groups": ["audit", "desk", "relief"]})
    assert (who.name, who.role, who.listed_fleets) == ("1 (SSO)", "operator", ["north", "south"])
    with pytest.raises(Forbidden):
        principal_from(oidc.model_copy(update={"claim": "email"}), {"sub": "1", "email": "desk"})
