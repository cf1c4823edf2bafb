"""The HTTP client for every outside server: webhooks, cameras, OIDC providers and time-stamp authorities."""

import httpx
from pydantic import SecretStr

from keelwatch.core.settings_types import ClientTls


def create_http_client(
    tls: ClientTls, timeout_s: float, *, proxy: SecretStr | None = None, auth: httpx.Auth | None = None
) -> httpx.Client:
    """Return a client that ignores the environment's proxy variables, which would also capture a ship's LAN."""
    proxy_url = proxy.get_secret_value() if proxy else None
    return httpx.Client(verify=tls.context(), timeout=timeout_s, proxy=proxy_url, auth=auth, trust_env=False)
