"""Each HTTPS client against a private CA, a self-signed certificate and certificates that must be refused."""

import asyncio
import json
import ssl
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from pydantic import ValidationError

from keelwatch.alerts.settings import Webhook
from keelwatch.alerts.webhook import WebhookSender
from keelwatch.console.oidc import Provider
from keelwatch.core.errors import InputError, KeelwatchError
from keelwatch.core.picture import encoded
from keelwatch.core.settings_types import ClientTls, PinnableTls
from keelwatch.ingest.camera import shots
from keelwatch.ingest.camera_settings import CameraSettings
from keelwatch.ingest.reel import Reel
from keelwatch.shore.console_settings import Oidc
from keelwatch.store.outbox import Message
from tests.certificates import HOST, create_self_signed, issue_certificate, serve_http
from tests.support import seascape

JPEG = encoded(seascape(), ".jpg")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = f"https://{self.headers['host']}"
        endpoints = dict.fromkeys(("issuer", "authorization_endpoint", "token_endpoint", "jwks_uri"), issuer)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(endpoints).encode() if "openid" in self.path else JPEG)

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pki")
    ca = create_self_signed(directory, "ca")
    return SimpleNamespace(
        ca=ca,
        server=issue_certificate(ca, "server"),
        wrong_host=issue_certificate(ca, "wrong_host", "DNS:other.example"),
        expired=issue_certificate(ca, "expired", days=-1),
        self_signed=create_self_signed(directory, "self_signed", f"-addext subjectAltName=IP:{HOST}"),
        factory=create_self_signed(directory, "IPCamera"),
    )


@pytest.fixture(params=["webhook", "camera", "oidc"])
def connect(request, tmp_path, caplog):
    """Makes one request with the client, and returns the error that its user would read, or None."""
    secret_file = tmp_path / "secret"
    secret_file.write_text("secret")

    def send_request(url, tls):
        match request.param:
            case "webhook":
                WebhookSender(Webhook(url=f"{url}/token-in-path", tls=tls))(Message("1", b"{}"))
            case "camera":
                assert next(shots(CameraSettings(url=f"{url}/token-in-path", tls=tls), Reel(), None)).size_wh[0] == 640
            case "oidc":
                grants = {"crew": {"role": "operator"}}
                settings = Oidc(issuer=url, client_id="id", client_secret_file=secret_file, grants=grants, tls=tls)
                assert Provider(settings, "https://console.example").sign_in_url("secret").startswith(url)

    def get_error(certificate, **tls):
        caplog.clear()
        with serve_http(Handler, certificate) as url:
            try:
                send_request(url, tls)
            except KeelwatchError as error:
                assert "token-in-path" not in str(error)
                return f"{error} {caplog.text}"
        return None

    return get_error


def test_private_ca_without_key_usage_is_trusted(pki, connect):
    assert connect(pki.server, ca=pki.ca.path) is None


def test_private_ca_in_the_system_store_is_trusted(pki, connect, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(pki.ca.path))
    assert connect(pki.server) is None


def test_self_signed_certificate_is_trusted_as_its_own_ca(pki, connect):
    assert connect(pki.self_signed, ca=pki.self_signed.path) is None


def test_invalid_certificates_are_refused_with_the_cause(pki, connect):
    assert "unable to get local issuer certificate" in connect(pki.server)
    assert "unable to get local issuer certificate" in connect(pki.server, ca=pki.self_signed.path)
    assert "self-signed certificate" in connect(pki.self_signed, ca=pki.ca.path)
    assert "IP address mismatch" in connect(pki.wrong_host, ca=pki.ca.path)
    assert "certificate has expired" in connect(pki.expired, ca=pki.ca.path)


def test_fingerprint_accepts_its_certificate_whatever_the_name_and_dates(pki, connect):
    assert connect(pki.factory, fingerprint=pki.factory.get_fingerprint()) is None
    assert connect(pki.expired, fingerprint=pki.expired.get_fingerprint()) is None


def test_fingerprint_refuses_any_other_certificate_and_names_it(pki, connect):
    actual = pki.server.get_fingerprint().replace(":", "").lower()
    assert f"its SHA-256 is {actual}" in connect(pki.server, fingerprint=pki.factory.get_fingerprint())
    assert f"its SHA-256 is {actual}" in connect(pki.server, fingerprint=pki.ca.get_fingerprint())


def test_fingerprint_is_checked_without_a_socket_too(pki):
    async def open_connection(url, pinned_certificate):
        context = PinnableTls(fingerprint=pinned_certificate.get_fingerprint()).context()
        _, writer = await asyncio.open_connection(HOST, urlsplit(url).port, ssl=context)
        writer.close()

    with serve_http(Handler, pki.factory) as url:
        asyncio.run(open_connection(url, pki.factory))
        with pytest.raises(ssl.SSLCertVerificationError, match="its SHA-256 is"):
            asyncio.run(open_connection(url, pki.server))


def test_unusable_tls_settings_are_named(pki, tmp_path):
    with pytest.raises(InputError, match=r"tls\.ca .*missing\.crt .*No such file"):
        ClientTls(ca=tmp_path / "missing.crt").context()
    with pytest.raises(InputError, match=r"tls\.certificate .*server\.crt and its key .*ca\.key"):
        ClientTls(certificate=pki.server.path, key=pki.ca.key).context()
    with pytest.raises(ValidationError, match="64 hex digits"):
        PinnableTls(fingerprint="AB:CD")
    with pytest.raises(ValidationError, match="not both"):
        PinnableTls(ca=pki.ca.path, fingerprint="0" * 64)
    with pytest.raises(ValidationError, match="fingerprint"):
        ClientTls(fingerprint="0" * 64)
