"""Runs a shore centre and the ships' watches in this one process, from settings files like anyone's."""

import contextlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import yaml

from keelwatch.console.app import Console
from keelwatch.console.desk import Desk
from keelwatch.core.health import Health
from keelwatch.core.settings_file import read_settings
from keelwatch.core.settings_types import host_and_port
from keelwatch.demo.gear import HOST, Gear, free_port
from keelwatch.demo.ships import fit_out, play_hold
from keelwatch.shore import sites
from keelwatch.shore.access import Principal
from keelwatch.shore.centre import Centre
from keelwatch.shore.serve import serve
from keelwatch.shore.settings import ShoreSettings
from keelwatch.watch.embedded import sole_watch
from keelwatch.watch.settings import read_site

DEMO = Principal("the demo", "admin")
SHORE_FILE = "shore.yaml"
_USUAL_PORT, _DRAIN_S = 8080, 30


@contextlib.contextmanager
def under_way(folder: Path, port: int | None, threads: Health, say: Callable[[str], None]) -> Iterator[Centre]:
    """If any part fails, `threads.stopping` is set."""
    centre, ashore, began = _shore(folder, port), Health(), 0.0
    console = Console(Desk.ashore(centre), ashore)
    with Gear(lambda: began and time.monotonic() - began) as gear, contextlib.ExitStack() as stack:
        fleet, watches = fit_out(folder, gear, host_and_port(centre.settings.uplink.listen)[1]), []
        for name, settings in fleet.site_files.items():
            (home := folder / name).mkdir(exist_ok=True)
            (home / "site.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
            token = sites.invite(centre.journal, centre.authority, DEMO, name, name=settings["name"], fleet="Simulated")
            (home / "invitation").touch(0o600)
            (home / "invitation").write_text(token)
            watches.append(stack.enter_context(sole_watch(read_site(home / "site.yaml"), lambda _: None)))
        _start_shore(stack, centre, console, ashore, threads)
        console.start(say)
        began = time.monotonic()
        stack.callback(threads.wait, _DRAIN_S)
        stack.callback(threads.stopping.set)
        for watch in watches:
            threads.spawn(partial(watch.station.run, watch, threads.stopping))
        threads.spawn(partial(play_hold, fleet.hold, threads.stopping))
        yield centre


def _start_shore(stack: contextlib.ExitStack, centre: Centre, console: Console, ashore: Health, ships: Health) -> None:
    """It stops after the ships, which report to the last."""

    def run() -> None:
        try:
            serve(centre, console.app, ashore)
        finally:
            ships.stopping.set()

    ashore.report("store", "starting")
    (keeper := Health()).spawn(run)
    stack.callback(keeper.wait, _DRAIN_S)
    stack.callback(ashore.stopping.set)
    while ashore.problems():
        if keeper.stopping.wait(0.05):
            raise keeper.failure or KeyboardInterrupt


def _shore(folder: Path, port: int | None) -> Centre:
    settings = {
        "keys": "shore-keys",
        "store": "shore-store",
        "uplink": {"listen": f"{HOST}:{free_port()}"},
        "api": {"listen": f"{HOST}:{port or free_port(_USUAL_PORT)}"},
        "silent_after_s": 20,
        "console": {"stale_s": 12},
    }
    (folder / SHORE_FILE).write_text(yaml.safe_dump(settings, sort_keys=False))
    return Centre.set_up(read_settings(folder / SHORE_FILE, ShoreSettings))
