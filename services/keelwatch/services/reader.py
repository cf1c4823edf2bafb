"""Reads topics, in a consumer group or from given places."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from confluent_kafka import OFFSET_INVALID, Consumer, KafkaException, TopicPartition

from keelwatch.core.errors import BrokerError
from keelwatch.services.bus import Bus, broker_errors
from keelwatch.services.topics import Topic

_PATIENCE_S = 15
_LONGEST_JOB_S = 3600


class Received(NamedTuple):
    topic: Topic
    partition: int
    offset: int
    key: bytes
    value: bytes


class Reader:
    """For one thread. Nothing is committed unless `commit` is called."""

    def __init__(self, bus: Bus, group: str) -> None:
        self._bus = bus
        self._topics: dict[str, Topic] = {}
        self._batch: list[Received] = []
        self.owned: set[int] | None = None
        """Its share of the topic that it joined; None while it is outside the group."""
        options = {
            "group.id": bus.name(group),
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "session.timeout.ms": int(bus.settings.session_timeout_s * 1000),
            "heartbeat.interval.ms": 1000,
            "max.poll.interval.ms": _LONGEST_JOB_S * 1000,
            "fetch.queue.backoff.ms": 100,
        }
        with broker_errors("Kafka's client cannot be set up"):
            self._client = Consumer(bus.options | options)

    def join(self, topic: Topic) -> None:
        def assigned(_: Any, partitions: list[TopicPartition]) -> None:
            self.owned = {place.partition for place in partitions}

        def revoked(*_: Any) -> None:
            self.owned, self._batch = None, []  # their next owner starts from the commit

        self._client.subscribe([self._place(topic, 0).topic], on_assign=assigned, on_revoke=revoked)

    def start_at(self, places: Iterable[tuple[Topic, int, int]]) -> None:
        """Each is a topic, a partition and an offset. It joins no group."""
        self._batch = []
        self._client.assign([self._place(*place) for place in places])

    def start_at_the_end(self, topics: Iterable[Topic]) -> None:
        partitions = range(self._bus.settings.partitions)
        self.start_at([(topic, n, self.extent(topic, n)[1]) for topic in topics for n in partitions])

    def read(self, wait_s: float, most: int = 500) -> list[Received]:
        """Waits for the first message only."""
        while len(self._batch) < most and (message := self._client.poll(0 if self._batch else wait_s)) is not None:
            if error := message.error():  # what came before it is kept for the next call
                raise BrokerError(f"Kafka cannot be read: {error.str()}")
            topic, partition, offset = self._topics[str(message.topic())], message.partition(), message.offset()
            self._batch.append(
                Received(topic, partition or 0, offset or 0, message.key() or b"", message.value() or b"")
            )
        batch, self._batch = self._batch, []
        return batch

    def seek(self, topic: Topic, partition: int, offset: int) -> None:
        """A failure is no outage to wait out: reading on would skip messages."""
        self._client.seek(self._place(topic, partition, offset))

    def commit(self, topic: Topic, offsets: Mapping[int, int]) -> None:
        with broker_errors("the offsets cannot be committed"):
            self._client.commit(offsets=[self._place(topic, *pair) for pair in offsets.items()], asynchronous=False)

    def committed(self, topic: Topic, partition: int) -> int:
        with broker_errors("the committed offset cannot be read"):
            return max(self._client.committed([self._place(topic, partition)], _PATIENCE_S)[0].offset, 0)

    def extent(self, topic: Topic, partition: int) -> tuple[int, int]:
        """The first offset that is kept, and the one after the last."""
        with broker_errors(f"the end of {topic.name} cannot be found"):
            return self._client.get_watermark_offsets(self._place(topic, partition), _PATIENCE_S)

    def known_end(self, topic: Topic, partition: int) -> int:
        """As of the last fetch. Asking afresh would wait behind the next one."""
        try:
            return self._client.get_watermark_offsets(self._place(topic, partition), cached=True)[1]
        except KafkaException:
            return 0

    def close(self) -> None:
        self._client.close()

    def _place(self, topic: Topic, partition: int, offset: int = OFFSET_INVALID) -> TopicPartition:
        self._topics[name := self._bus.name(topic)] = topic
        return TopicPartition(name, partition, offset)
