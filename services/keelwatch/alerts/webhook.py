"""Posts a message as JSON, signed as Standard Webhooks describes."""

import base64
import hmac
import time

import httpx

from keelwatch.alerts.courier import MessageRejectedError, Undelivered
from keelwatch.alerts.settings import Webhook
from keelwatch.core.errors import InputError
from keelwatch.core.http_client import create_http_client
from keelwatch.core.settings_types import read_secret
from keelwatch.core.tls import describe_connection_error
from keelwatch.store.outbox import Message

_TIMEOUT_S = 10
_MESSAGE_REJECTED_STATUSES = (400, 409, 413, 422)
"""These may concern one message alone. Any other failure holds the queue, which keeps its order."""
_SECRET_PREFIX = "whsec_"


class WebhookSender:
    def __init__(self, settings: Webhook, content_type: str = "application/json") -> None:
        self._url, self._content_type = settings.url.get_secret_value(), content_type
        self._keys = _derive_keys(read_secret(settings.secret_file)) if settings.secret_file else []
        self._client = create_http_client(settings.tls, _TIMEOUT_S, proxy=settings.proxy)

    def __call__(self, message: Message) -> None:
        sent_at = str(int(time.time()))
        headers = {"content-type": self._content_type, "webhook-id": message.id, "webhook-timestamp": sent_at}
        if self._keys:
            signed_content = f"{message.id}.{sent_at}.".encode() + message.payload
            signatures = (base64.b64encode(hmac.digest(key, signed_content, "sha256")) for key in self._keys)
            headers["webhook-signature"] = " ".join(f"v1,{signature.decode()}" for signature in signatures)
        try:
            with self._client.stream("POST", self._url, content=message.payload, headers=headers) as reply:
                status = reply.status_code
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Undelivered(f"the webhook cannot be reached ({describe_connection_error(error)})") from None
        if not httpx.codes.is_success(status):
            error_type = MessageRejectedError if status in _MESSAGE_REJECTED_STATUSES else Undelivered
            raise error_type(f"the webhook answered {status}")


def _derive_keys(secret: str) -> list[bytes]:
    """Return the HMAC keys to sign with. The header is a list, of which a verifier needs one to match.

    The standard's libraries decode a secret as base64, with or without the prefix. Without it, a receiver may
    also use the secret's own bytes.
    """
    encoded_key = secret.removeprefix(_SECRET_PREFIX).rstrip("=")
    padding = "=" * (-len(encoded_key) % 4)
    try:
        decoded_key = base64.b64decode(encoded_key + padding, validate=True)
    except ValueError:
        decoded_key = b""
    if not secret.startswith(_SECRET_PREFIX):
        return [decoded_key, secret.encode()] if decoded_key else [secret.encode()]
    if not decoded_key:
        raise InputError("a webhook's secret that starts with whsec_ must go on in base64")
    return [decoded_key]
