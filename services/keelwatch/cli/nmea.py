"""keelwatch nmea"""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from keelwatch.cli.output import Exit, complain, counted, emit, say
from keelwatch.core.errors import InputError
from keelwatch.core.files import printable
from keelwatch.ingest.folders import open_input
from keelwatch.ingest.nmea import Fix, NmeaDecoder, lines_of


def decode(options: Namespace) -> Exit:
    status = Exit.OK
    for path in options.files:
        try:
            _print(path, json=options.json)
        except InputError as error:
            complain(f"{path}: {error}")
            status = Exit.BAD_INPUT
    return status


def _print(path: Path, *, json: bool) -> None:
    decoder, count = NmeaDecoder(), 0
    with open_input(path) as file:
        for said in filter(None, map(decoder.decode, lines_of(iter(lambda: file.read(2**16), b"")))):
            count += 1
            facts = {name: value for name, value in asdict(said).items() if value not in (None, "")}
            kind = "own" if isinstance(said, Fix) else "ais"
            if json:
                emit({"type": kind, "source": printable(path)} | facts)
            else:
                say(" ".join([kind, *(f"{name}={value}" for name, value in facts.items())]))
    if not count:
        raise InputError("no position, heading or AIS message was found; is it NMEA 0183, saved as plain text?")
    say(f"{path}: {counted(count, 'message')}, {counted(decoder.bad_lines, 'bad line')}.", aside=True)
