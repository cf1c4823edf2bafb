"""Kafka's topics and writing to them, set so that an acknowledged message is on every in-sync replica."""

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from keelwatch.core.clock import now_us
from keelwatch.core.errors import BrokerError, InputError
from keelwatch.core.settings_types import read_secret
from keelwatch.services.config import Kafka
from keelwatch.services.metrics import DEAD_LETTERS as DEAD_LETTER_COUNT
from keelwatch.services.topics import ALL, DEAD_LETTERS, Topic
from keelwatch.services.wire_pb2 import DeadLetter
from keelwatch.services.writer import Writer

_PATIENCE_S, _PROBE_S = 30, 3
_FRAMING_BYTES = 4096
log = logging.getLogger(__name__)


class Letter(NamedTuple):
    topic: Topic
    key: bytes
    value: bytes
    partition: int = -1
    """By default, the key decides."""


@contextlib.contextmanager
def broker_errors(what: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise BrokerError(f"{what}: {error.args[0].str()}") from error
    except (BufferError, queue.Empty) as error:
        raise BrokerError(f"{what}: too much waits for it already") from error


class Bus:
    def __init__(self, settings: Kafka, service: str) -> None:
        self.settings, self.service = settings, service
        tls, sasl = settings.tls, settings.sasl
        self.password = read_secret(sasl.password_file) if sasl else ""
        self.options: dict[str, Any] = {
            "bootstrap.servers": ",".join(settings.servers),
            "client.id": f"{settings.prefix}-{service}",
            "security.protocol": "SASL_" * bool(sasl) + ("SSL" if tls else "PLAINTEXT"),
            "allow.auto.create.topics": False,
            "reconnect.backoff.max.ms": 1000,
            "socket.nagle.disable": True,
            "enable.metrics.push": False,
            "log_level": 0,  # it logs each retry; our own report of an outage says it once
        }
        if tls:
            files = {"ca": tls.ca or "probe", "certificate": tls.certificate, "key": tls.key or tls.certificate}
            self.options |= {f"ssl.{name}.location": str(file) for name, file in files.items() if file}
        if sasl:
            login = {"mechanism": sasl.mechanism, "username": sasl.username, "password": self.password}
            self.options |= {f"sasl.{name}": value for name, value in login.items()}
        self._writer: Writer | None = None
        self._lock = threading.Lock()

    def name(self, topic_or_group: Topic | str) -> str:
        return f"{self.settings.prefix}.{getattr(topic_or_group, 'name', topic_or_group)}"

    def send(self, letters: Iterable[Letter]) -> None:
        """Returns once the broker holds them all."""
        messages = [(self.name(x.topic), x.key, x.value, x.partition) for x in letters]
        with broker_errors("Kafka did not take a message"):
            self._sound_writer().deliver(messages)

    def dead_letter(self, topic: Topic, key: bytes | None, value: bytes | None, error: Exception) -> Letter:
        reason = f"{type(error).__name__}: {error}"[:2000].encode(errors="replace").decode()
        log.warning("a message of %s cannot be handled: %s", topic.name, reason)
        DEAD_LETTER_COUNT.labels(self.service).inc()
        dead = DeadLetter(
            topic=topic.name, key=key, value=value, service=self.service, reason=reason, failed_at_us=now_us()
        )
        return Letter(DEAD_LETTERS, self.service.encode(), dead.SerializeToString())

    def create_topics(self) -> None:
        cluster = self._metadata(None, _PATIENCE_S)
        replicas = self.settings.replicas or min(3, len(cluster.brokers))
        wanted = [
            NewTopic(self.name(topic), self.settings.partitions, replicas, config=_configs(topic, replicas))
            for topic in ALL
            if self.name(topic) not in cluster.topics
        ]
        with broker_errors("the topics cannot be made"):
            admin = AdminClient(self.options)
            for made in admin.create_topics(wanted, operation_timeout=_PATIENCE_S).values() if wanted else ():
                made.result()

    def require_topics(self) -> None:
        """More partitions would move sites away from their saved state."""
        deadline = time.monotonic() + _PATIENCE_S  # brokers learn of a new topic only after it is made
        for name in map(self.name, ALL):
            while not (count := len(self._metadata(name, _PATIENCE_S).topics[name].partitions)):
                if time.monotonic() > deadline:
                    raise BrokerError(f"the topic {name} is missing; run `keelwatch service setup`")
                time.sleep(0.2)
            if count != self.settings.partitions:
                raise InputError(f"{name} has {count} partitions, and kafka.partitions cannot change that")

    def probe(self) -> None:
        """An idle reader would not notice a dead broker."""
        self._metadata(self.name(DEAD_LETTERS), _PROBE_S)

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _metadata(self, topic: str | None, timeout_s: float) -> Any:
        with broker_errors("Kafka's client cannot be set up"):
            writer = self._sound_writer()
        try:
            return writer.client.list_topics(topic, timeout_s)
        except KafkaException as error:
            # The client ends its reason with timings, which would make each retry a new line in the log.
            reason = writer.trouble.partition(" (after ")[0] or error.args[0].str()
            servers = ", ".join(self.settings.servers)
            raise BrokerError(f"Kafka at {servers} cannot be reached or refuses us: {reason}") from error

    def _sound_writer(self) -> Writer:
        with self._lock:
            if not self._writer or self._writer.broken:
                self.close()
                self._writer = Writer(self.options)
            return self._writer


def letter(topic: Topic, key: str, value: bytes) -> Letter:
    """Refuses here what the broker would refuse for ever."""
    if len(value) + len(key) + _FRAMING_BYTES > topic.max_bytes:
        raise InputError(f"a message of {len(value):,} bytes is too large for {topic.name}")
    return Letter(topic, key.encode(), value)


def _configs(topic: Topic, replicas: int) -> dict[str, str]:
    configs = {"max.message.bytes": topic.max_bytes, "min.insync.replicas": min(2, replicas), "segment.bytes": 2**26}
    keeping = {"cleanup.policy": "compact"} if topic.retention_s is None else {"retention.ms": topic.retention_s * 1000}
    return {name: str(value) for name, value in (*configs.items(), *keeping.items())}
