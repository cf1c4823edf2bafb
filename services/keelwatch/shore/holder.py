"""Sends checkpoints to someone outside, after which not even shore's owner can change the records unseen."""

import io
import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

import httpx
from sqlalchemy import Connection, func, select

from keelwatch.alerts.courier import Courier, Send, Undelivered
from keelwatch.alerts.webhook import WebhookSender
from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.errors import VerificationError
from keelwatch.core.files import write_once
from keelwatch.core.http_client import create_http_client
from keelwatch.core.ids import sha256
from keelwatch.core.tls import describe_connection_error
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.publication import Publication
from keelwatch.shore import metrics
from keelwatch.shore.centre import Centre
from keelwatch.shore.settings import Holder
from keelwatch.store.links import PUBLISHED, cosigned_head
from keelwatch.store.log import handover_notes, head_of, origins
from keelwatch.store.marks import read_mark, write_mark
from keelwatch.store.outbox import Message, enqueue
from keelwatch.store.schema import outbox

_LAST, _TIMEOUT_S, _MAX_STAMP_BYTES = "published at", 10, 2**16
log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, centre: Centre, settings: Holder) -> None:
        self._database, self._own, self._settings = centre.database, centre.journal.origin, settings
        self._timestamp_client = create_http_client(settings.timestamp_tls, _TIMEOUT_S, proxy=settings.timestamp_proxy)
        senders: dict[str, Send] = {}
        if settings.webhook:
            senders["holder webhook"] = WebhookSender(settings.webhook)
        if settings.folder:
            senders["holder folder"] = partial(_file, settings.folder)
        self.couriers = [Courier(centre.database, name, send, shared=True) for name, send in senders.items()]

    def publish_if_due(self) -> None:
        """Only checkpoints whose records shore holds, so that a shorter copy can never be blamed on a backlog."""
        with self._database.reading() as connection:
            last = read_mark(connection, self._own, _LAST)
            ours = outbox.c.destination.in_([courier.destination for courier in self.couriers])
            oldest_us = connection.scalar(select(func.min(outbox.c.queued_at_us)).where(ours))
        metrics.UNPUBLISHED.set((now_us() - oldest_us) / 1e6 if oldest_us else 0)
        if last and abs(now_us() - int(last)) < self._settings.every_s * 1e6:
            return
        logs = origins(self._database)
        with self._database.reading() as connection:
            news = {origin: notes for origin in logs if (notes := _unpublished(connection, origin))}
        sent = self._stamped(Publication([note for notes in news.values() for note in notes]))
        with self._database.writing("holder") as connection:
            if read_mark(connection, self._own, _LAST) != last:
                return  # another replica was quicker
            write_mark(connection, self._own, _LAST, b"%d" % now_us())
            for origin, notes in news.items():
                write_mark(connection, origin, PUBLISHED, notes[-1])
            name = f"{utc_text(now_us())[:19].replace(':', '')}Z-{sha256(b''.join(sent.notes))[:12]}"
            for courier in self.couriers if news else ():
                enqueue(connection, courier.destination, Message(name, sent.encoded()))

    def _stamped(self, sent: Publication) -> Publication:
        """An authority that is down must not keep the checkpoints from their holder."""
        if not (sent.notes and self._settings.timestamp_url):
            return sent
        headers = {"content-type": "application/timestamp-query"}
        url = str(self._settings.timestamp_url)
        try:
            reply = self._timestamp_client.post(url, content=sent.stamp_request(), headers=headers)
            if not reply.is_success:
                raise VerificationError(f"the time-stamp authority answered {reply.status_code}")
            stamped = replace(sent, stamp=reply.content[:_MAX_STAMP_BYTES])
            stamped.check_stamp()
        except (httpx.HTTPError, VerificationError) as error:
            reason = describe_connection_error(error) if isinstance(error, httpx.HTTPError) else error
            log.warning("these checkpoints go without a time stamp (%s)", reason)
            metrics.UNSTAMPED.inc()
            return sent
        return stamped


def _unpublished(connection: Connection, origin: str) -> list[bytes]:
    latest, before = head_of(connection, origin), read_mark(connection, origin, PUBLISHED)
    if (size := Checkpoint.claimed(before).size if before else -1) >= latest.size:
        return []
    handed = [note for at, note in handover_notes(connection, origin).items() if size < at < latest.size]
    return [*handed, cosigned_head(connection, origin, latest)]


def _file(folder: Path, message: Message) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_once(file := folder / f"{message.id}.json", io.BytesIO(message.payload))
        file.chmod(0o644)  # the holder is someone else
    except OSError as error:
        raise Undelivered(f"{folder}: {error.strerror}") from error
