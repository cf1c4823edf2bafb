"""keelwatch suppress, resume, shelve and suppressions. A running watch obeys each signed record within a second."""

import contextlib
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import NamedTuple

from keelwatch.cli.output import Exit, emit, say
from keelwatch.console import hot_work
from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.errors import InputError
from keelwatch.core.messages_pb2 import Event
from keelwatch.core.settings import SensorSettings
from keelwatch.evidence.canonical import Json
from keelwatch.runtime.embedded import Recorder
from keelwatch.runtime.site_store import SiteStore
from keelwatch.store.alarm_state import MAX_SHELVING_DAYS
from keelwatch.store.database import Database
from keelwatch.store.incidents import read_incident
from keelwatch.watch.orders import site_event
from keelwatch.watch.settings import Watched, read_site


class _Desk(NamedTuple):
    site: Watched
    origin: str
    database: Database
    write: Callable[[Event], None]

    def get_cameras(self) -> dict[str, SensorSettings]:
        return {name: camera.on_record for name, camera in self.site.cameras.items()}

    def list_suppressions(self) -> list[hot_work.SuppressionView]:
        return hot_work.list_suppressions(self.database, self.origin)

    def write_action(self, body: Json, incident: str = "") -> None:
        self.write(site_event(self.origin, "action", body, incident=incident))


def suppress(options: Namespace) -> Exit:
    """Suppress some zones, a camera or a space."""
    request = hot_work.SuppressionRequest.model_construct(
        camera=options.camera,
        space=options.space,
        zones=options.zones,
        starts_at=options.starts_at,
        for_s=options.for_s,
        reason=options.reason,
    )
    with _desk(options) as desk:
        body = hot_work.build_suppress_body(desk.get_cameras(), request, options.by, desk.list_suppressions())
        desk.write_action(body)
    period = f"from {body['from']} until {body['until']}" if "from" in body else f"until {body['until']}"
    say(f"Fire and smoke in {_format_selection(body)} are recorded, but raise no alarm, {period}.")
    return Exit.OK


def resume(options: Namespace) -> Exit:
    """End one suppression by its id, or all that are in force on some zones, a camera or a space."""
    if options.id is not None:
        return _end_suppression(options)
    selection = hot_work.Selection.model_construct(camera=options.camera, space=options.space, zones=options.zones)
    with _desk(options) as desk:
        body = hot_work.build_action_body("resume", options.by, options.reason)
        body |= hot_work.resolve_selection(desk.get_cameras(), selection)
        whole_camera = hot_work.TargetView(camera=body["cameras"][0], zone=None)
        for suppression in desk.list_suppressions():
            if options.zones and suppression.active and whole_camera in suppression.targets:
                raise InputError(f"all of {options.camera} is suppressed by {suppression.id}; resume it without --zone")
        desk.write_action(body)
    say(f"Fire and smoke in {_format_selection(body)} raise alarms.")
    return Exit.OK


def list_suppressions(options: Namespace) -> Exit:
    """Print the suppressions that are in force or scheduled."""
    with _desk(options) as desk:
        suppressions = desk.list_suppressions()
    for suppression in suppressions:
        if options.json:
            emit(suppression.model_dump(mode="json"))
        else:
            say(_format_suppression(suppression))
    if not suppressions:
        say("Nothing is suppressed.", aside=True)
    return Exit.OK


def shelve(options: Namespace) -> Exit:
    """Shelve one incident, as it is now or as it was at `options.revision`."""
    if not 1 <= options.for_s <= MAX_SHELVING_DAYS * 86400:
        raise InputError(f"--for may be from one second to {MAX_SHELVING_DAYS * 24} hours")
    body = hot_work.build_action_body("shelve", options.by, options.reason)
    body |= {"for_s": options.for_s, "until": utc_text(now_us() + round(options.for_s * 1e6))}
    with _desk(options) as desk:
        with desk.database.reading() as connection:
            row = read_incident(connection, options.incident) if options.incident.isprintable() else {}
        if row.get("origin") != desk.origin:
            raise InputError(f"the site has no incident {options.incident}")
        if row["state"] == "closed":
            raise InputError(f"the incident is closed as {row['verdict']}; reopen it in the console first")
        if options.revision not in (None, row["revision"]):
            raise InputError(f"the incident has changed: it is at revision {row['revision']}, not {options.revision}")
        # If it alarms again before this record is stored, `shown` makes the record void.
        desk.write_action(body | {"revision": row["revision"], "shown": row["position"]}, options.incident)
    say(f"Shelved until {body['until']}. The crew is still told if it gets worse.")
    return Exit.OK


def _end_suppression(options: Namespace) -> Exit:
    if options.zones:
        raise InputError("--id ends a whole suppression; to end one zone, give --camera and --zone")
    with _desk(options) as desk:
        desk.write_action(hot_work.build_end_body(options.id, options.by, options.reason, desk.list_suppressions()))
    say(f"The suppression {options.id} has ended.")
    return Exit.OK


def _format_selection(body: Json) -> str:
    return ", ".join(body["zones"]) or f"all of {body.get('space') or body['cameras'][0]}"


def _format_suppression(suppression: hot_work.SuppressionView) -> str:
    targets = ", ".join(f"{target.camera} ({target.zone or 'whole image'})" for target in suppression.targets)
    state = "in force" if suppression.active else "scheduled"
    period = f"{suppression.starts_at:%Y-%m-%d %H:%M} to {suppression.until:%Y-%m-%d %H:%M} UTC"
    return f"{suppression.id}  {state}  {period}  {targets}  {suppression.by}: {suppression.reason}"


@contextlib.contextmanager
def _desk(options: Namespace) -> Iterator[_Desk]:
    if options.site:
        from keelwatch.services import bus, config, parcels, stores  # noqa: PLC0415 - they need the services extra

        settings = config.read_config(options.file)
        watched = settings.site(options.site)
        with contextlib.closing(bus.Bus(settings.kafka, "orders")) as kafka:
            yield _Desk(
                watched, options.site, stores.open_database(settings), lambda e: parcels.send_events(kafka, [e])
            )
    else:
        site_file = read_site(options.file)
        store = SiteStore.open(site_file.store, create=True)
        recorder = Recorder(store.database, key := store.key())
        yield _Desk(site_file, key.verifier.name, store.database, lambda event: recorder.take([event]))
        recorder.flush()
