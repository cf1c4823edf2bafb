"""Chooses what the next call carries. Anything large goes in pieces, between which something more urgent may pass."""

import hashlib
import io
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

from keelwatch.core.ids import digest_of
from keelwatch.store.blobs import Blobs
from keelwatch.store.transfers import Need
from keelwatch.uplink.alarms import AlarmQueue
from keelwatch.uplink.budget import Budget
from keelwatch.uplink.packing import Packer, measure_situation_age_s, thumbnail
from keelwatch.uplink.parcels import MAX_ALARMS, MAX_BATCH_RECORDS, MAX_EVIDENCE_BYTES, packed
from keelwatch.uplink.settings import UplinkSettings
from keelwatch.uplink.wire_pb2 import Parcel, Piece, Standing

_ALARM_BYTES, _THUMBNAIL_BYTES = 1500, 8000
_NO_BACKLOG = 16
"""So few records go together with an alarm, which then needs no proof of its own."""


@dataclass
class _Load:
    parcel: Parcel
    content: bytes
    sent: int = 0

    def piece(self, room: int) -> Piece:
        total = len(self.content)
        end = total if total - self.sent <= 1.5 * room else self.sent + room
        digest = b"" if (self.sent, end) == (0, total) else hashlib.sha256(self.content).digest()
        return Piece(digest=digest, start=self.sent, total=total, content=self.content[self.sent : end])


class Cargo:
    def __init__(self, settings: UplinkSettings, packer: Packer, blobs: Blobs, budget: Budget) -> None:
        self._settings, self._packer, self._blobs, self._budget = settings, packer, blobs, budget
        self.gone: set[bytes] = set()
        """Digests that shore wants and this site does not have."""
        self._begun: dict[str, _Load] = {}
        self._lane = ""
        self._record_bytes = 150.0
        self._situation_at = self._glimpses_at = 0.0
        self._situation = b""
        self._glimpses: dict[str, bytes] = {}
        self._glimpses_sent: dict[str, bytes] = {}
        self._open: tuple[bytes, IO[bytes]] | None = None

    def pieces(self, standing: Standing, alarms: AlarmQueue, size: int) -> list[Piece]:
        """`size` is that of the checkpoint that shore will have witnessed when it opens them."""
        routine = not self._budget.exhausted()
        sendable = routine and not standing.refusal and standing.copied < size
        urgent = alarms.waiting(size, late=False)
        if urgent and sendable and size - standing.copied <= _NO_BACKLOG and "batch" not in self._begun:
            parcel = self._packer.batch(size, standing.copied, _NO_BACKLOG)
            if len(content := packed(parcel)) <= 1.5 * self._budget.room:
                self._begun["batch"] = _Load(parcel, content)
                return self._from("batch", lambda: None)
        return (
            self._from("alarms", lambda: self._alarms(size, urgent))
            or self._from("situation", lambda: self._fresh_situation(brief=not routine))
            or self._from("thumbnails", lambda: self._thumbnails(standing))
            or self._from("late alarms", lambda: self._alarms(size, alarms.waiting(size, late=True)))
            or self._evidence(standing, Need.REQUESTED)
            or (self._from("batch", lambda: self._batch(standing, size)) if sendable else [])
            or (self._evidence(standing, Need.CLIP) if routine else [])
            or (self._from("glimpse", self._glimpse) if routine else [])
        )

    def delivered(self, standing: Standing, alarms: AlarmQueue) -> None:
        """With the answer to the call that carried the last `pieces`."""
        if (load := self._begun.get(self._lane)) and standing.received:
            load.sent = standing.received[0]
            if load.sent >= len(load.content):
                del self._begun[self._lane]
                if standing.refusal:  # they would only be refused again, and hold up the next
                    alarms.settle(alarm.position for alarm in load.parcel.alarms)

    def interrupted(self) -> None:
        """What had not begun to arrive is packed anew, since much may happen before the link is back."""
        self._begun = {lane: load for lane, load in self._begun.items() if load.sent}
        self._situation_at, self._situation = 0, b""
        self._keep_open(None)

    def _from(self, lane: str, pack: Callable[[], Parcel | None]) -> list[Piece]:
        if lane not in self._begun and (parcel := pack()):
            load = self._begun[lane] = _Load(parcel, packed(parcel))
            if count := len(parcel.batch.leaves):
                self._record_bytes = (self._record_bytes + len(load.content) / count) / 2
        self._lane = lane if lane in self._begun else ""
        return [self._begun[lane].piece(self._budget.room)] if self._lane else []

    def _alarms(self, size: int, positions: list[int]) -> Parcel | None:
        count = min(max(self._budget.room // _ALARM_BYTES, 1), MAX_ALARMS)
        return self._packer.alarms(size, positions[:count]) if positions else None

    def _batch(self, standing: Standing, size: int) -> Parcel:
        count = min(max(int(self._budget.room / self._record_bytes), 1), MAX_BATCH_RECORDS)
        return self._packer.batch(size, standing.copied, count)

    def _fresh_situation(self, *, brief: bool) -> Parcel | None:
        if time.monotonic() < self._situation_at:
            return None
        self._situation_at = time.monotonic() + self._settings.situation_every_s
        before, self._situation = self._situation, self._packer.situation(brief=brief)
        if self._situation in (before, b""):
            return None
        return Parcel(situation=self._situation, situation_age_s=measure_situation_age_s(self._situation))

    def _thumbnails(self, standing: Standing) -> Parcel | None:
        made = {}
        wanted = [want.digest for want in standing.wants if want.need == Need.THUMBNAIL]
        for digest in wanted[: max(self._budget.room // _THUMBNAIL_BYTES, 1)]:
            if file := self._opened(digest):
                made[digest.hex()] = thumbnail(file)
        return Parcel(thumbnails=made) if made else None

    def _glimpse(self) -> Parcel | None:
        if (every_s := self._settings.glimpse_every_s) and time.monotonic() >= self._glimpses_at:
            latest = self._packer.glimpses()
            self._glimpses = {name: jpeg for name, jpeg in latest.items() if jpeg != self._glimpses_sent.get(name)}
            self._glimpses_sent = latest
            # Just after a start there may be none yet.
            self._glimpses_at = time.monotonic() + (every_s if latest else min(every_s, self._settings.contact_every_s))
        return Parcel(glimpses=dict([self._glimpses.popitem()])) if self._glimpses else None

    def _evidence(self, standing: Standing, least: Need) -> list[Piece]:
        pieces, room = [], self._budget.room
        for want in standing.wants:
            if room > 0 and Need.REQUESTED <= want.need <= least and (file := self._opened(want.digest)):
                total = file.seek(0, io.SEEK_END)
                start = file.seek(want.received if want.received < total else 0)
                pieces.append(
                    Piece(evidence=True, digest=want.digest, start=start, total=total, content=file.read(room))
                )
                room -= len(pieces[-1].content)
        return pieces

    def _opened(self, digest: bytes) -> IO[bytes] | None:
        """The last stays open, since a bucket would hand over the whole clip again for each piece."""
        if not self._open or self._open[0] != digest:
            self._keep_open(None)
            try:
                self._keep_open((digest, file := self._blobs.open(digest.hex())))
            except FileNotFoundError:
                file = None
            # Shore would refuse an empty, huge or damaged one for ever.
            if not (file and 0 < file.seek(0, io.SEEK_END) <= MAX_EVIDENCE_BYTES and digest_of(file) == digest.hex()):
                self._keep_open(None)
                self.gone.add(digest)
        return self._open[1] if self._open else None

    def _keep_open(self, blob: tuple[bytes, IO[bytes]] | None) -> None:
        if self._open:
            self._open[1].close()
        self._open = blob
