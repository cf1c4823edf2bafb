"""One producer that many threads share, each waiting for its own messages alone."""

import queue
import threading
from collections.abc import Sequence
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from keelwatch.services.topics import DEAD_LETTERS

_DELIVERY_TIMEOUT_S = 40
_OPTIONS = {
    "acks": "all",
    "enable.idempotence": True,
    "partitioner": "murmur2_random",  # Java's rule, by which each site's saved state was placed
    "linger.ms": 0,
    "message.max.bytes": DEAD_LETTERS.max_bytes,
    "batch.size": 2**17,
    "message.timeout.ms": _DELIVERY_TIMEOUT_S * 1000,
    "queue.buffering.max.messages": 0,
}


class Writer:
    def __init__(self, options: dict[str, Any]) -> None:
        self.trouble = ""
        """The latest reason why a broker could not be used."""
        self.broken = False
        """It can no longer promise the order of messages, and must be replaced."""
        self.client = Producer(options | _OPTIONS | {"error_cb": self._note})
        self._closing = threading.Event()
        self._reporter = threading.Thread(target=self._report_deliveries, daemon=True)
        self._reporter.start()

    def deliver(self, messages: Sequence[tuple[str, bytes, bytes, int]]) -> None:
        """Each is a topic, a key, a value, and a partition or -1."""
        outcomes: queue.SimpleQueue[KafkaError | None] = queue.SimpleQueue()
        for topic, key, value, partition in messages:
            self.client.produce(topic, value, key, partition, on_delivery=lambda error, _: outcomes.put(error))
        for _ in messages:
            if error := outcomes.get(timeout=2 * _DELIVERY_TIMEOUT_S):
                raise KafkaException(error)

    def close(self) -> None:
        self._closing.set()
        self._reporter.join()
        self.client.purge()
        self.client.poll(0)

    def _report_deliveries(self) -> None:
        while not self._closing.is_set():
            try:
                self.client.poll(0.2)
            except KafkaException:  # how the client raises a fatal error
                self.broken = True

    def _note(self, error: KafkaError) -> None:
        self.broken |= bool(error.fatal())
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.trouble = error.str()
