"""Certificates as an administrator makes them with OpenSSL, and HTTP servers that present them."""

import contextlib
import ssl
import subprocess
import threading
from dataclasses import dataclass
from http.server import ThreadingHTTPServer
from pathlib import Path

HOST = "127.0.0.1"
_NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"


def run_openssl(directory, command):
    return subprocess.run(["openssl", *command.split()], cwd=directory, capture_output=True, check=True).stdout


@dataclass(frozen=True)
class Certificate:
    path: Path
    key: Path

    def create_server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.path, self.key)
        return context

    def get_fingerprint(self):
        output = run_openssl(self.path.parent, f"x509 -noout -fingerprint -sha256 -in {self.path.name}")
        return output.decode().partition("=")[2].strip()


def create_self_signed(directory, name, options=""):
    """Plain `openssl req -x509`, which writes no keyUsage extension."""
    run_openssl(directory, f"req -x509 {_NEW_KEY} -subj /CN={name} -keyout {name}.key -out {name}.crt {options}")
    return Certificate(directory / f"{name}.crt", directory / f"{name}.key")


def issue_certificate(issuer, name, alt_name=f"IP:{HOST}", days=1):
    directory = issuer.path.parent
    (directory / f"{name}.ext").write_text(f"subjectAltName={alt_name}\n")
    run_openssl(directory, f"req {_NEW_KEY} -subj /CN={name} -keyout {name}.key -out {name}.csr")
    signer = f"-CA {issuer.path.name} -CAkey {issuer.key.name}"
    run_openssl(directory, f"x509 -req -in {name}.csr {signer} -days {days} -extfile {name}.ext -out {name}.crt")
    return Certificate(directory / f"{name}.crt", directory / f"{name}.key")


@contextlib.contextmanager
def serve_http(handler, certificate=None):
    """Yield the base URL of a loopback server, which uses TLS if it has a `certificate`."""
    with ThreadingHTTPServer((HOST, 0), handler) as server:
        if certificate:
            server.socket = certificate.create_server_context().wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"{'https' if certificate else 'http'}://{HOST}:{server.server_port}"
        finally:
            server.shutdown()
