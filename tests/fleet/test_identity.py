import contextlib
import shutil
import textwrap
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from keelwatch.core.errors import KeelwatchError
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.merkle import EMPTY_ROOT
from keelwatch.shore.authority import SITE, Authority, Peer
from keelwatch.store.log import head
from keelwatch.uplink.enrolment import enrol
from keelwatch.uplink.identity import Identity, new_key, public_key
from keelwatch.uplink.link import Link, Refused
from keelwatch.uplink.packing import Packer
from keelwatch.uplink.parcels import packed
from keelwatch.uplink.settings import UplinkSettings
from keelwatch.uplink.wire_pb2 import Credentials, Delivery, Enrolment, Piece, Standing
from stack.servers import wait_until
from tests.fleet.support import ADMIN, Ship
from tests.support import keelwatch


def identity_of(ship):
    return Identity.read(ship.database, ship.origin)


def reissued(authority, ship, age_days=0, **changes):
    identity, now = identity_of(ship), datetime.now(UTC)
    since = now - timedelta(days=age_days)
    peer = Peer.of(identity.certificate.encode())._replace(since=since, until=since + timedelta(days=90), **changes)
    return replace(identity, certificate=authority.certify(public_key(identity.key), peer))


def call(shore, identity, request=None, method="Exchange", reply=Standing):
    with contextlib.closing(Link(shore.address, identity, 60)) as link:
        return link.call(method, request or Delivery(), reply)


def test_an_invitation_works_once_even_as_a_mail_program_wraps_it(shore, ship, tmp_path):
    token = ship.token_file.read_text()
    ship.token_file.write_bytes(
        b"\xef\xbb\xbf" + "\r\n".join(textwrap.wrap(token, 72, break_on_hyphens=False)).encode()
    )
    ship.send()
    again = enrol(
        UplinkSettings(shore=shore.address), ship.database, ship.origin, Identity.from_token(token), ship.append
    )
    assert again.site == ship.site, "the site itself may ask again, if the answer was lost"
    result = keelwatch(
        "uplink", "enrol", "--store", tmp_path / "thief", "--shore", shore.address, "--token-file", ship.token_file
    )
    assert (result.status, "has been used" in result.err, token[20:60] in result.err) == (2, True, False)
    ship.token_file.write_text(token[:-30])
    result = keelwatch(
        "uplink", "enrol", "--store", tmp_path / "thief", "--shore", shore.address, "--token-file", ship.token_file
    )
    assert (result.status, "cut short" in result.err) == (2, True)


def test_an_invitation_is_no_identity_and_an_identity_no_invitation(shore, ship):
    with pytest.raises(Refused, match="no such site"):
        call(shore, Identity.from_token(ship.token_file.read_text()))
    ship.send()
    request = Enrolment(public_key=public_key(new_key()), verifier_key=str(ship.key.verifier))
    request.empty_checkpoint = Checkpoint(ship.origin, 0, EMPTY_ROOT).signed(ship.key)
    with pytest.raises(Refused, match="invitation"):
        call(shore, identity_of(ship), request, "Enrol", Credentials)


def test_an_expired_or_withdrawn_invitation_is_refused(shore, tmp_path):
    expired = Ship(tmp_path / "expired", shore, valid=timedelta(seconds=-1))
    withdrawn = Ship(tmp_path / "withdrawn", shore)
    shore.invite(withdrawn.site)
    for ship in (expired, withdrawn):
        with pytest.raises(Refused, match="expired"):
            ship.send()
        assert shore.archive.site(ADMIN, ship.site).state == "invited"


def test_a_revoked_site_is_refused_even_on_an_open_connection_until_it_is_invited_again(shore, ship):
    with ship.sending() as uplink:
        wait_until(lambda: uplink.idle, "the uplink")
        assert shore.command("revoke", ship.site, "--reason", "sold").status == 0
        wait_until(lambda: "revoked" in uplink.problem, "the refusal")
    with pytest.raises(Refused, match="revoked"):
        call(shore, identity_of(ship), Enrolment(public_key=public_key(new_key())), "Renew", Credentials)
    old = identity_of(ship)
    ship.routine(3)
    ship.token_file.write_text(shore.invite(ship.site))
    assert ship.send().standing.copied == 3
    with pytest.raises(Refused, match="replaced"):
        call(shore, old)


def test_expired_and_unknown_identities_are_refused(shore, ship, tmp_path):
    ship.send()
    with pytest.raises(Refused, match="expired"):
        call(shore, reissued(shore.centre.authority, ship, age_days=91))
    with pytest.raises(Refused, match="no such site"):
        call(shore, reissued(shore.centre.authority, ship, role=SITE, site="stranger"))
    Authority.create(tmp_path / "other.pem")
    other, seen = Authority(tmp_path / "other.pem"), shore.archive.site(ADMIN, ship.site).seen_at
    with pytest.raises(KeelwatchError):
        call(shore, reissued(other, ship))
    with pytest.raises(Refused, match="not the shore that invited"):
        call(shore, replace(identity_of(ship), authority=other.pem))
    assert shore.archive.site(ADMIN, ship.site).seen_at == seen


def test_a_certificate_that_expires_on_an_open_connection_is_refused(shore, ship):
    ship.send()
    brief = reissued(shore.centre.authority, ship, age_days=90 - 4 / 86400)
    with contextlib.closing(Link(shore.address, brief, 60)) as link, pytest.raises(Refused, match="expired"):
        for _ in range(100):
            link.call("Exchange", Delivery(), Standing)
            time.sleep(0.2)


@pytest.mark.parametrize(("age_days", "renewed"), [(29, False), (30 + 59, True)])
def test_a_certificate_renews_itself_even_after_two_months_offline(shore, ship, age_days, renewed):
    ship.send()
    (aged := reissued(shore.centre.authority, ship, age_days)).save(ship.database, ship.origin)
    ship.routine(2)
    assert ship.send().standing.copied == 2
    left = Peer.of(identity_of(ship).certificate.encode()).until - datetime.now(UTC)
    assert (identity_of(ship).key != aged.key, left.days) == (renewed, 89 if renewed else 60)


def test_one_site_cannot_write_as_another(shore, ship, tmp_path):
    rival = Ship(tmp_path / "rival", shore)
    fire = ship.alarm()
    ship.send()
    rival.append([rival.event("incident.cleared", {"kind": "fire", "severity": "info"}, incident=fire)])
    rival.append([rival.event("action", {"action": "close", "verdict": "false"}, incident=fire)])
    rival.send()
    story = shore.archive.story(ADMIN, fire)
    assert (story.incident.active, story.incident.state, len(story.records)) == (True, "new", 1)

    ship.routine(2)
    packer = Packer(ship.database, ship.origin)
    content = packed(packer.batch(3, 1, 2))
    delivery = Delivery(offer=packer.offer(2)[0], pieces=[Piece(total=len(content), content=content)])
    assert "not of this site's log" in call(shore, identity_of(rival), delivery).refusal
    assert head(shore.centre.database, ship.origin).size == 1

    shutil.copytree(ship.folder, tmp_path / "copy")
    with pytest.raises(Refused, match="another site's"):
        _enrol_copy(shore, tmp_path / "copy")


def _enrol_copy(shore, folder):
    copy = Ship(folder, shore)
    invitation = Identity.from_token(copy.token_file.read_text())
    enrol(UplinkSettings(shore=shore.address), copy.database, copy.origin, invitation, copy.append)


@pytest.mark.parametrize(
    "piece",
    [
        Piece(total=3, content=b"abc"),
        Piece(total=2**40, content=b"abc", digest=bytes(32)),
        Piece(total=9, content=b"abc"),
        Piece(total=3, content=b"abc", digest=bytes(32), evidence=True),
        Piece(total=3, start=2**63, content=b"abc", digest=bytes(32)),
    ],
)
def test_a_malformed_delivery_is_refused_by_name(shore, ship, piece):
    ship.send()
    with pytest.raises(Refused, match=r"piece|parcel|picture"):
        call(shore, identity_of(ship), Delivery(pieces=[piece]))
