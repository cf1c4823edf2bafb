"""Lists the messages that could not be handled, and sends them back."""

import contextlib
from collections.abc import Iterator

from keelwatch.core.errors import BrokerError
from keelwatch.services.bus import Bus, Letter
from keelwatch.services.reader import Reader
from keelwatch.services.topics import ALL, DEAD_LETTERS
from keelwatch.services.wire_pb2 import DeadLetter

_TOPICS = {topic.name: topic for topic in ALL if topic.retention_s is not None}
"""Without the state topics, where a replayed snapshot would replace the current one."""
_PATIENCE_S = 15


def dead_letters(bus: Bus, *, replay: bool) -> Iterator[DeadLetter]:
    """Those not yet replayed. It stops at the present end, so one that fails again is not replayed in a loop."""
    with contextlib.closing(bus), contextlib.closing(Reader(bus, "replay")) as reader:
        extents = [reader.extent(DEAD_LETTERS, partition) for partition in range(bus.settings.partitions)]
        for partition, (first, end) in enumerate(extents):
            offset = max(first, reader.committed(DEAD_LETTERS, partition))
            reader.start_at([(DEAD_LETTERS, partition, offset)])
            while offset < end:
                if not (messages := reader.read(_PATIENCE_S)):
                    raise BrokerError("Kafka stopped answering")
                letters = [DeadLetter.FromString(message.value) for message in messages if message.offset < end]
                offset = min(end, messages[-1].offset + 1)
                if replay:
                    replayable = [dead for dead in letters if dead.topic in _TOPICS]
                    bus.send(Letter(_TOPICS[dead.topic], dead.key, dead.value) for dead in replayable)
                    reader.commit(DEAD_LETTERS, {partition: offset})
                yield from letters
