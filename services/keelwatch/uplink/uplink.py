"""Keeps shore up to date with a site's store. Shore says where things stand, so the site need remember nothing."""

import logging
import math
import random
import threading
import time

import orjson

from keelwatch.core.clock import now_us
from keelwatch.core.errors import InputError, KeelwatchError, VerificationError
from keelwatch.core.messages_pb2 import Event, Position
from keelwatch.core.settings_types import read_secret
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.note import Note, WitnessKey
from keelwatch.store.blobs import Blobs
from keelwatch.store.database import Database, add_once
from keelwatch.store.holdings import mark_ashore
from keelwatch.store.log import last_witnessed, record_count
from keelwatch.store.schema import witnessed
from keelwatch.store.transfers import Need
from keelwatch.uplink.alarms import AlarmQueue
from keelwatch.uplink.budget import Budget
from keelwatch.uplink.cargo import Cargo
from keelwatch.uplink.dialler import Dialler
from keelwatch.uplink.enrolment import SENSOR, Append, enrol, invitation_id, renew
from keelwatch.uplink.identity import Identity
from keelwatch.uplink.link import Link, Refused
from keelwatch.uplink.orders import order_event, order_id
from keelwatch.uplink.packing import Packer
from keelwatch.uplink.parcels import REWOUND
from keelwatch.uplink.settings import UplinkSettings
from keelwatch.uplink.wire_pb2 import Delivery, Standing

_IDLE_S, _RETRY_S, _RETRY_REFUSED_S = 0.2, 1.5, 30
_ALARMS_MAY_OWE_S = 30
_BRISK_S, _BRISK_FOR_S = 3, 600
"""After a critical alarm, the crew should soon hear that shore has seen it."""
_RECENT_US = 3600 * 10**6
_MOST_WANTS = 64
log = logging.getLogger(__name__)


class Uplink:
    def __init__(self, settings: UplinkSettings, database: Database, blobs: Blobs, origin: str, append: Append) -> None:
        self._settings, self._database, self._origin, self._append = settings, database, origin, append
        self._budget, self._packer = Budget(settings, database, origin), Packer(database, origin)
        self._cargo, self._alarms = Cargo(settings, self._packer, blobs, self._budget), AlarmQueue(origin)
        self._dialler = Dialler(settings.shore, settings.patience_s)
        self._link: Link | None = None
        self._spent_invitation, self._passed_over, self._countersigned = "", "", b""
        with database.reading() as connection:
            self._cosigned = last_witnessed(connection, origin) or b""
        self._promised = Checkpoint.claimed(self._cosigned).size if self._cosigned else 0
        self._news = Delivery(hello=True)
        self._contact_at = self._brisk_until = 0.0
        self._renewed_at = -math.inf
        self._failing_since: float | None = None
        self.standing = Standing()
        """As shore last told it."""
        self.problem = ""
        self.refused = False
        """The problem will not pass by itself, as a dropped link does."""
        self.idle = False
        """Shore has all that it should, as of the last look at the store."""

    def failing_s(self) -> float:
        since = self._failing_since
        return 0 if since is None else time.monotonic() - since

    def run(self, stopping: threading.Event) -> None:
        while not stopping.wait(self._attempt()):
            pass
        self._dialler.hang_up()
        self._hang_up()

    def send_all(self, stopping: threading.Event, give_up_s: float) -> None:
        """Until shore has everything. Raises if it refuses, or cannot be reached for that long."""
        try:
            while not (self.idle or stopping.is_set()):
                pause_s = self._attempt()
                if self.standing.refusal:
                    raise VerificationError(self.problem)
                if pause_s > _RETRY_REFUSED_S / 2 or self.failing_s() > give_up_s:
                    raise Refused(self.problem)
                stopping.wait(pause_s)
        finally:
            self._dialler.hang_up()
            self._hang_up()

    def _attempt(self) -> float:
        """Returns how long to wait before the next."""
        began = time.monotonic()
        try:
            busy = self._step()
        except (KeelwatchError, OSError) as error:
            self.refused = self.refused or isinstance(error, Refused | InputError)
            self._report(str(error))
            self._hang_up()
            wait_s = _RETRY_REFUSED_S if isinstance(error, Refused) else _RETRY_S * random.uniform(0.7, 1.3)
            return max(began + wait_s - time.monotonic(), 0)
        if not self._link:
            return 0  # it is still ringing
        self.refused = bool(self.standing.refusal)
        self._report(f"shore refuses the log: {self.standing.refusal}" if self.standing.refusal else "")
        return 0 if busy else min(_IDLE_S, self._settings.contact_every_s)

    def _step(self) -> bool:
        """False if there is nothing to send just now."""
        if not self._link:
            self._connect()
            return True
        standing = self.standing
        with self._database.reading() as connection:
            size = record_count(connection, self._origin)
            if severities := self._alarms.scan(connection, 0 if standing.forked else standing.copied, size):
                self._contact_at = 0
        if "critical" in severities:
            self._brisk_until = time.monotonic() + _BRISK_FOR_S
        self.idle = False
        if self._budget.owed_s() > (_ALARMS_MAY_OWE_S if self._alarms.waiting(size, late=False) else 0):
            return False
        delivery, due = Delivery(), time.monotonic() >= self._contact_at
        delivery.CopyFrom(self._news)
        proven = 0 if standing.forked else standing.witnessed
        if due or (standing.forked and self._alarms.waiting(size, late=False)):
            offer, proven = self._packer.offer(standing.witnessed)
            delivery.offer.CopyFrom(offer)
        delivery.pieces.extend(self._cargo.pieces(standing, self._alarms, proven))
        delivery.gone.extend(list(self._cargo.gone)[:_MOST_WANTS])
        if not (due or delivery.pieces or delivery.gone or self._news.ByteSize()):
            self.idle = standing.copied >= size or self._budget.exhausted()
            return False
        self._hear(delivery, self._link.call("Exchange", self._asking(delivery), Standing))
        self._cargo.delivered(self.standing, self._alarms)
        if delivery.HasField("offer"):
            self._after_offer(delivery.offer.note, more=proven < size)
        return True

    def _connect(self) -> None:
        """The first call is small, since it shares its time with the handshake."""
        self._identity = self._enrolled()
        greeting = self._asking(Delivery(hello=self._news.hello, obeyed=self._news.obeyed))
        if answered := self._dialler.dial(self._identity, greeting):
            (self._link, standing), self._contact_at = answered, 0
            self._hear(greeting, standing)

    def _notice_loss(self, standing: Standing) -> None:
        """Shore has less than it had. That goes on the record, with its own cosignature as the proof."""
        if f"— {self._witness().name} ".encode() in self._cosigned:  # otherwise the site has moved to another shore
            at = Position(origin=self._origin, sensor=SENSOR, epoch=self._promised, observed_at_us=now_us())
            body = {
                "countersigned": self._cosigned.decode(),
                "witnessed": standing.witnessed,
                "copied": standing.copied,
            }
            self._append([Event(at=at, sequence=standing.copied, kind=REWOUND, body_json=orjson.dumps(body))])
        self._alarms, self._promised, self._contact_at = AlarmQueue(self._origin), standing.witnessed, 0

    def _enrolled(self) -> Identity:
        identity, file = Identity.read(self._database, self._origin), self._settings.token_file
        try:
            invitation = Identity.from_token(read_secret(file)) if file and file.exists() else None
            name = invitation and invitation_id(invitation)
            if invitation and name not in (identity and identity.invitation, self._spent_invitation):
                try:
                    enrol(self._settings, self._database, self._origin, invitation, self._append)
                except Refused:
                    self._spent_invitation = str(name) if identity else ""
                    raise
                identity = Identity.read(self._database, self._origin)
        except (Refused, InputError) as error:
            if not identity:
                raise
            if self._passed_over != str(error):
                log.warning("%s is passed over: %s", file, error)
            self._passed_over = str(error)
        if not identity:
            raise InputError("this site is not enrolled: put an invitation in uplink.token_file")
        return identity

    def _asking(self, delivery: Delivery) -> Delivery:
        delivery.most_need = Need.CLIP if self._settings.clips == "last" else Need.PICTURE
        delivery.most_wants = min(3 + self._budget.room // 4096, _MOST_WANTS)
        return delivery

    def _hear(self, delivery: Delivery, standing: Standing) -> None:
        assert self._link
        before = self.standing
        if standing.witnessed < self._promised or standing.copied < before.copied:
            self._notice_loss(standing)
        if not (delivery.HasField("offer") or standing.refusal):  # a refusal stands until the next offer
            standing.refusal, standing.forked = before.refusal, before.forked
        if standing.forked != before.forked:  # shore's count is of another history, and says nothing of this one
            self._alarms = AlarmQueue(self._origin, now_us() - _RECENT_US if standing.forked else 0)
        self.standing, self._news = standing, Delivery()
        self._alarms.settle(standing.jumped, 0 if standing.forked else standing.copied)
        self._cargo.gone.difference_update(delivery.gone)
        self._budget.spend(delivery.ByteSize() + standing.ByteSize(), self._link.took_s)
        if held := [want.digest for want in standing.wants if want.need == Need.HELD]:
            mark_ashore(self._database, self._origin, [digest.hex() for digest in held])
            self._news.noted.extend(held)
        if standing.renew:
            self._renew()
        for order in standing.orders:
            self._obey(order)

    def _after_offer(self, note: bytes, *, more: bool) -> None:
        standing, every_s = self.standing, self._settings.contact_every_s
        if standing.refusal or (standing.cosignature and not more):
            brisk = time.monotonic() < self._brisk_until
            self._contact_at = time.monotonic() + (min(every_s, _BRISK_S) if brisk else every_s)
        if standing.cosignature and note != self._countersigned:
            cosigned = Note.parse(note + standing.cosignature)
            if self._witness().cosigned_at(cosigned) or (
                self._renew_for_key() and self._witness().cosigned_at(cosigned)
            ):
                self._cosigned, self._promised = note + standing.cosignature, standing.witnessed
                row = {"origin": self._origin, "size": self._promised, "note": self._cosigned}
                with self._database.writing(f"uplink {self._origin}") as connection:
                    add_once(connection, witnessed, row)
            self._countersigned = note

    def _obey(self, order: bytes) -> None:
        try:
            event = order_event(order, self._witness(), self._origin)
        except VerificationError as error:
            if not self._renew_for_key():  # otherwise shore sends it again, and the new key is tried
                log.warning("%s", error)
                self._news.obeyed[order_id(order)] = False
            return
        self._append([event])
        self._news.obeyed[order_id(order)], self._brisk_until = True, 0

    def _witness(self) -> WitnessKey:
        return WitnessKey.parse(self._identity.witness)

    def _renew_for_key(self) -> bool:
        """Shore's witness key may have been replaced. The new one comes with a certificate."""
        if time.monotonic() < self._renewed_at + self._settings.contact_every_s * 4:
            return False
        self._renew()
        self._renewed_at = time.monotonic()
        return True

    def _renew(self) -> None:
        assert self._link
        self._identity = renew(self._link, self._database, self._origin, self._identity)
        self._link.close()
        self._link = Link(self._settings.shore, self._identity, self._settings.patience_s)

    def _hang_up(self) -> None:
        if self._link:
            self._link.close()
        self._link, self.idle = None, False
        self._budget.start_over()
        self._cargo.interrupted()

    def _report(self, problem: str) -> None:
        if bool(problem) != bool(self.problem) or (problem != self.problem and "cannot be reached" not in problem):
            log.log(logging.WARNING if problem else logging.INFO, "uplink: %s", problem or "shore answers again")
        self.problem = problem
        self._failing_since = (self._failing_since or time.monotonic()) if problem else None
