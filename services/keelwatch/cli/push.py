"""keelwatch push"""

from argparse import Namespace
from collections.abc import Iterator
from typing import IO

import grpc

from keelwatch.cli.output import Exit, complain, counted, say
from keelwatch.core.errors import InputError
from keelwatch.core.files import printable
from keelwatch.core.ids import digest_of
from keelwatch.core.picture import encoded
from keelwatch.core.settings_types import read_secret
from keelwatch.ingest.files import is_video
from keelwatch.ingest.folders import expand, open_input
from keelwatch.ingest.video import open_video
from keelwatch.services.client import IngestClient
from keelwatch.services.wire_pb2 import Source

_THE_FILES_FAULT = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED)


def push(options: Namespace) -> Exit:
    try:
        client = IngestClient(options.to, read_secret(options.token_file), options.ca)
    except ValueError as error:
        raise InputError(f"--to: {error}") from error
    status = Exit.OK
    for path in expand(options.paths):
        source = Source(sensor=printable(path.name)[:200], modality=options.sensor.upper(), far=options.far)
        try:
            with open_input(path) as file:
                if is_video(path, file):
                    say(f"{path}: {counted(_push_video(client, source, file, options.fps), 'frame')} taken")
                else:
                    say(f"{path}: taken as record {client.push_still(source, file).record}")
        except (InputError, grpc.RpcError) as error:
            if isinstance(error, grpc.RpcError) and error.code() not in _THE_FILES_FAULT:
                raise InputError(f"{options.to} did not take {path}: {error.details()}") from error
            complain(f"{path}: {error.details() if isinstance(error, grpc.RpcError) else error}")
            status = Exit.BAD_INPUT
    return status


def _push_video(client: IngestClient, source: Source, file: IO[bytes], fps: float | str) -> int:
    source.footage = digest_of(file)
    with open_video(file) as video:
        frames = video.frames(None if isinstance(fps, str) else fps)
        first = next(frames)  # gRPC would hide an error raised while it reads

        def pictures() -> Iterator[tuple[float, bytes]]:
            for batch in ([first], frames):
                yield from ((frame.time_s, encoded(frame.pixels(None, video.scaler), ".jpg", 95)) for frame in batch)

        refusals = [receipt.refused for receipt in client.push_frames(source, pictures())]
        if fault := video.damage() or next(filter(None, refusals), None):
            raise InputError(fault)
    return len(refusals)
