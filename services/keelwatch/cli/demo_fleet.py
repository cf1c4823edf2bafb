"""keelwatch demo, with the simulated fleet: tells the story as shore learns it."""

import logging
import math
import signal
import sys
import time
from argparse import Namespace
from pathlib import Path

from keelwatch.cli.output import say
from keelwatch.console.wording import latest_lines
from keelwatch.core.errors import KeelwatchError
from keelwatch.core.health import Health
from keelwatch.demo.voyage import DEMO, SHORE_FILE, under_way
from keelwatch.shore.centre import Centre
from keelwatch.shore.trust_file import trust_file

_STORY = {("aurora", "fire"), ("borealis", "contact"), ("castor", "site_silent"), ("castor", "hold_fire")}
_UNATTENDED_MINUTES = 10


def sail(folder: Path, options: Namespace) -> tuple[Path, Path]:
    """Returns shore's settings file and a trust file."""
    logging.basicConfig(format="%(levelname)s %(message)s", level=logging.ERROR)
    unbounded = math.inf if sys.stdout.isatty() and not options.once else _UNATTENDED_MINUTES
    minutes, threads = unbounded if options.minutes is None else options.minutes, Health()
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: threads.stopping.set())
    say("Three ships are putting to sea. Their cameras, imagers, receivers and links are simulated; all else is real.")
    with under_way(folder, options.port, threads, _set_apart) as centre:
        say("Within a minute: a contact without AIS, a deck fire in haze, a link outage, and a fire in a hold.")
        say("Press Ctrl-C to end." if math.isinf(minutes) else f"It ends by itself within {minutes:g} minutes.")
        whole = _narrate(centre, threads, time.monotonic() + minutes * 60, once=options.once)
        say("Stopping.")
    if options.once and not whole:
        raise KeelwatchError("the demo ended before every alarm of its story was ashore")
    (trust := folder / "trust.yaml").write_text(trust_file(centre.database, centre.journal.origin, DEMO))
    return folder / SHORE_FILE, trust


def _set_apart(text: str) -> None:
    for line in ("", text, ""):
        say(line)


def _narrate(centre: Centre, threads: Health, deadline: float, *, once: bool) -> bool:
    """Returns whether the whole story was told."""
    after, told, untold = 0, set[tuple[str, str, bool]](), set(_STORY)
    while time.monotonic() < deadline and (untold or not once) and not threads.stopping.wait(0.3):
        for incident in centre.archive.changes(DEMO, after):
            after = incident.change
            if (gist := (incident.id, incident.kind, incident.active)) not in told:
                told.add(gist)
                untold.discard((incident.site, incident.kind))
                with centre.database.reading() as connection:
                    text = latest_lines(connection, [incident.id])[incident.id]
                say(f"{incident.updated_at:%H:%M:%S}Z {incident.severity:8} {incident.site_name}: {text}")
    return not untold
