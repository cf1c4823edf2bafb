"""Opens a hold's files, and wraps what they say in a message."""

from collections.abc import Iterable
from pathlib import Path

from keelwatch.core.errors import InputError
from keelwatch.core.hold_layout import Layout, bays_apart
from keelwatch.core.hold_pb2 import Container, Hold, Look
from keelwatch.core.hold_settings import HoldRules
from keelwatch.core.settings_file import read_settings
from keelwatch.ingest.baplie import parse_baplie
from keelwatch.ingest.folders import open_input
from keelwatch.ingest.hold_readings import parse_readings
from keelwatch.ingest.hold_tables import text_of

READINGS_SUFFIXES = frozenset((".csv", ".tsv", ".txt"))
MAX_BYTES = 32 * 2**20


def read_bytes(path: Path) -> bytes:
    with open_input(path) as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"the file is larger than {MAX_BYTES >> 20} MiB")
    return content


def read_readings(path: Path, layout: Layout) -> list[Look]:
    """All of them or none: the row that cannot be read might be the hot one."""
    readings = parse_readings(text_of(read_bytes(path)), layout, path.stat().st_mtime)
    if readings.bad_rows:
        raise InputError(readings.complaint())
    if not readings.looks:
        raise InputError("it holds no readings")
    return readings.looks


def read_bay(layout_path: Path, stowage_path: Path | None) -> tuple[Layout, list[Container]]:
    """A slot is empty only if neither file has a container there: the layout may be that of an earlier voyage."""
    layout = read_settings(layout_path, Layout)
    cargo = read_cargo(stowage_path, layout)
    own_cargo = [box for box in cargo if bays_apart(int(box.slot[:-4]), layout.bay) < 0]
    filled = {box.slot[-4:] for box in own_cargo}
    heated = {box.slot[-4:] for box in own_cargo if box.heated}
    changes = {
        "empty": [slot for slot in layout.empty if slot[-4:] not in filled],
        "heated": [slot for slot in layout.places if slot in layout.heated or slot[-4:] in heated],
    }
    return Layout(**layout.model_dump() | changes), cargo


def read_cargo(path: Path | None, layout: Layout) -> list[Container]:
    """The containers of the layout's bay, and the dangerous ones of the bays that touch it."""
    if path is None:
        return []
    try:
        plan = parse_baplie(text_of(read_bytes(path)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return [box for box in plan if bays_apart(int(box.slot[:-4]), layout.bay) < bool(box.goods)]


def hold_message(layout: Layout, rules: HoldRules, looks: Iterable[Look], cargo: Iterable[Container] = ()) -> Hold:
    return Hold(
        layout_json=layout.json_text,
        method=rules.method,
        rise_k=rules.rise_k,
        silent_s=rules.silent_s,
        looks=looks,
        cargo=cargo,
    )
