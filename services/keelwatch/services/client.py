"""A client of the ingest API."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import grpc

from keelwatch.core.settings_types import is_loopback
from keelwatch.services.wire_pb2 import DESCRIPTOR, Chunk, PushedFrame, Receipt, Source

_METHODS = f"/{DESCRIPTOR.services_by_name['Ingest'].full_name}"
_CHUNK_BYTES = 2**20


class IngestClient:
    """Calls raise grpc.RpcError. After UNAVAILABLE, send again."""

    def __init__(self, address: str, token: str, ca: Path | None = None) -> None:
        options = [("grpc.max_reconnect_backoff_ms", 1000)]
        if ca or not is_loopback(address):
            self.channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(ca and ca.read_bytes()), options)
        else:
            self.channel = grpc.insecure_channel(address, options)
        self._metadata = [("authorization", f"Bearer {token}")]
        self._frames = self.channel.stream_stream(
            f"{_METHODS}/PushFrames", PushedFrame.SerializeToString, Receipt.FromString
        )
        self._still = self.channel.stream_unary(f"{_METHODS}/PushStill", Chunk.SerializeToString, Receipt.FromString)

    def push_frames(self, source: Source, frames: Iterable[tuple[float, bytes]]) -> Iterator[Receipt]:
        """Each frame is its time in seconds and an encoded picture."""
        messages = (
            PushedFrame(source=None if n else source, time_s=time_s, image=image)
            for n, (time_s, image) in enumerate(frames)
        )
        receipts: Iterator[Receipt] = self._frames(messages, metadata=self._metadata)
        return receipts

    def push_still(self, source: Source, file: IO[bytes], request_id: str = "") -> Receipt:
        def chunks() -> Iterator[Chunk]:
            yield Chunk(source=source, request_id=request_id, content=file.read(_CHUNK_BYTES))
            while content := file.read(_CHUNK_BYTES):
                yield Chunk(content=content)

        receipt: Receipt = self._still(chunks(), metadata=self._metadata)
        return receipt
