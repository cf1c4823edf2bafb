"""Checkpoints for an outsider, with time stamps by OpenSSL."""

import contextlib
import json
import subprocess
from http.server import BaseHTTPRequestHandler

import pytest

from keelwatch.evidence.checkpoint import Checkpoint
from stack.servers import wait_until
from tests.certificates import create_self_signed, issue_certificate, serve_http
from tests.fleet.support import Ship, Shore, on_postgres
from tests.support import keelwatch

_AUTHORITY = """
[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = tsa.crt
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha512
ess_cert_id_alg = sha256
"""


@contextlib.contextmanager
def answering(answer, certificate=None):
    """`answer` takes a request's body, and gives the status and the body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, body = answer(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with serve_http(Handler, certificate) as url:
        yield url


def authority(folder):
    def openssl(command):
        return subprocess.run(["openssl", *command.split()], cwd=folder, capture_output=True, check=True).stdout

    def stamp(query):
        (folder / "query").write_bytes(query)
        return 200, openssl("ts -reply -config tsa.cnf -queryfile query")

    folder.mkdir()
    (folder / "tsa.cnf").write_text(_AUTHORITY)
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    openssl(f"{new} -subj /CN=root -keyout root.key -out root.crt -addext keyUsage=critical,keyCertSign")
    uses = "-addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=critical,CA:FALSE"
    openssl(f"{new} -subj /CN=stamps -keyout tsa.key -out tsa.crt -CA root.crt -CAkey root.key {uses}")
    return stamp


def sizes_in(bodies, ship):
    claims = (Checkpoint.claimed(note.encode()) for body in bodies for note in json.loads(body)["checkpoints"])
    return [claim.size for claim in claims if claim.origin == ship.origin]


def held(folder, ship):
    return sizes_in(map(type(folder).read_bytes, folder.glob("*.json")), ship)


def test_the_holders_folder_proves_growth_and_time_and_the_rest_is_named(new_shore, tmp_path):
    kept = tmp_path / "kept"
    with answering(authority(tmp_path / "tsa")) as url:
        shore = new_shore(holder={"folder": str(kept), "every_s": 0.1, "timestamp_url": url})
        ship = Ship(tmp_path / "ship", shore)
        incident = ship.alarm()
        ship.routine(4)
        ship.send()
        wait_until(lambda: 5 in held(kept, ship), "the checkpoint")
        shore.stop()
    later = new_shore(file="later.yaml")
    ship.routine(3)
    ship.send(shore=later.address)
    ship.routine(2)

    def verified(bundle, authority="tsa/root.crt"):
        trust = later.trust(tmp_path / "trust.yaml", checkpoints=["kept"], timestamp_authorities=[authority])
        return keelwatch("log", "verify", bundle, "--trust", trust)

    keelwatch("log", "export", "--store", ship.folder, "--out", aboard := tmp_path / "aboard")
    result = verified(aboard)
    assert result.status == 0, result.err
    for sentence in (
        "countersigned the first 8 records",
        "The first 5 records are unchanged since a checkpoint that you kept",
        "A time stamp shows that the first 5 existed by",
        "No kept checkpoint covers records 6 to 8",
        "No witness or kept checkpoint covers records 9 to 10",
    ):
        assert sentence in result.out
    result = verified(later.export(tmp_path / "one", "--incident", incident))
    assert (result.status, "The first 5 records are unchanged" in result.out) == (3, True)

    authority(tmp_path / "other")
    assert "time stamp is refused" in verified(aboard, "other/root.crt").err
    file = max(kept.glob("*.json"), key=lambda file: file.stat().st_mtime_ns)
    file.write_text(file.read_text().replace("keelwatch/", "keelwatch/x", 1))
    assert "time stamp is refused" in verified(aboard).err


@pytest.mark.parametrize("stamp", [(500, b""), (200, b"<html>")])
def test_a_webhook_gets_them_after_its_outage_even_if_no_stamp_can_be_had(new_shore, tmp_path, stamp):
    bodies = []

    def hook(body):
        bodies.append(body)
        return 503 if len(bodies) == 1 else 204, b""

    with answering(hook) as url, answering(lambda _: stamp) as stamps:
        shore = new_shore(holder={"webhook": {"url": url}, "every_s": 0.1, "timestamp_url": stamps})
        ship = Ship(tmp_path / "ship", shore)
        ship.routine(3)
        ship.send()
        wait_until(lambda: 3 in sizes_in(bodies, ship), "the checkpoint")
        shore.stop()
    assert (bodies[0], "timestamp" in json.loads(bodies[0])) == (bodies[1], False)


def test_replicas_raise_one_fault_and_send_each_checkpoint_once(postgres, tmp_path):
    settings = on_postgres(postgres, "holder") | {"holder": {"folder": "kept", "every_s": 0.1}, "silent_after_s": 1}
    with contextlib.ExitStack() as running:
        replicas = [Shore(tmp_path / "shore", f"{n}.yaml", **settings).start() for n in range(3)]
        for replica in replicas:
            running.callback(replica.stop)
        ship, kept = Ship(tmp_path / "ship", replicas[0]), tmp_path / "shore/kept"
        ship.routine(3)
        ship.send()
        wait_until(lambda: 3 in held(kept, ship) and replicas[1].incidents(ship.site, active=True), "the fault")
    assert (held(kept, ship).count(3), len(replicas[2].incidents(ship.site, active=True))) == (1, 1)


def test_time_stamp_authority_with_a_private_ca_is_trusted_only_if_configured(new_shore, tmp_path, caplog):
    ca = create_self_signed(tmp_path, "ca")
    with answering(authority(tmp_path / "tsa"), issue_certificate(ca, "server")) as url:
        for name, tls in (("trusted", {"ca": str(ca.path)}), ("untrusted", {})):
            holder = {"folder": str(tmp_path / name), "every_s": 0.1, "timestamp_url": url, "timestamp_tls": tls}
            shore = new_shore(f"{name}-shore", holder=holder)
            published = wait_until(lambda name=name: list((tmp_path / name).glob("*.json")), "a checkpoint")
            shore.stop()
            assert ("timestamp" in json.loads(published[0].read_bytes())) == bool(tls)
    assert "without a time stamp (TLS certificate verification failed: unable to get local issuer" in caplog.text
