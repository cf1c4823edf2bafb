"""Makes the secrets that are missing, as Kubernetes Secrets or as folders. It never reads or replaces one.

Helm could make them itself, but they would then lie in its history, and `helm template` would make new ones each time.
"""

import argparse
import base64
import ipaddress
import os
import secrets
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from keelwatch.core.tls import create_verifying_context
from keelwatch.shore.centre import create_keys
from keelwatch.signer.keys import create_key

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def signing_key(folder: Path, origin: str) -> None:
    create_key(folder / "signing.key", origin)


def password(folder: Path, name: str) -> None:
    (folder / name).write_text(secrets.token_hex(32))


def s3_login(folder: Path) -> None:
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        password(folder, name)


def certificate(folder: Path, *hosts: str) -> None:
    key, now, pem = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC), serialization.Encoding.PEM
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Keelwatch ingest")])
    draft = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now - timedelta(1), now + timedelta(3650)
    ).add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
    (folder / "tls.crt").write_bytes(draft.sign(key, hashes.SHA256()).public_bytes(pem))
    (folder / "tls.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


KINDS = {
    "shore-keys": create_keys,
    "signing-key": signing_key,
    "password": password,
    "s3-login": s3_login,
    "certificate": certificate,
}


def keep_in_cluster(name: str, files: dict[str, bytes], release: str) -> bool:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
    path = f"/api/v1/namespaces/{(ACCOUNT / 'namespace').read_text()}/secrets"
    reply = httpx.post(
        httpx.URL(scheme="https", host=host, port=port, path=path),
        json={
            # Not app.kubernetes.io/instance, by which Argo CD may claim an object, and then prune it.
            "metadata": {"name": name, "labels": {"keelwatch/secret-of": release}},
            "data": {file: base64.b64encode(content).decode() for file, content in files.items()},
        },
        headers={"authorization": f"Bearer {(ACCOUNT / 'token').read_text()}"},
        verify=create_verifying_context(ACCOUNT / "ca.crt"),
        trust_env=False,
        timeout=30,
    )
    if reply.status_code not in (httpx.codes.CREATED, httpx.codes.CONFLICT):
        sys.exit(f"{name} was not made: {reply.text}")
    return reply.status_code == httpx.codes.CREATED


def keep_in_folder(folder: Path, files: dict[str, bytes]) -> bool:
    if any(folder.iterdir()):
        return False
    for name, content in files.items():
        (folder / name).write_bytes(content)
        (folder / name).chmod(0o440)
    os.sync()
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    place = parser.add_mutually_exclusive_group(required=True)
    place.add_argument("--release", help="keep them as Secrets in this pod's namespace, labelled so")
    place.add_argument("--folder", type=Path, help="keep each in the subfolder of its name, if that is empty")
    parser.add_argument("wanted", nargs="+", metavar="NAME,KIND[,ARGUMENT...]")
    options = parser.parse_args()
    for name, kind, *arguments in (wanted.split(",") for wanted in options.wanted):
        with tempfile.TemporaryDirectory() as scratch:
            KINDS[kind](Path(scratch), *arguments)
            files = {file.name: file.read_bytes() for file in Path(scratch).iterdir()}
        if options.folder:
            made = keep_in_folder(options.folder / name, files)
        else:
            made = keep_in_cluster(name, files, options.release)
        print(f"{name}: {'made' if made else 'kept as it is'}")


if __name__ == "__main__":
    main()
