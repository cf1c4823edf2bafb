"""keelwatch shore: setting up and running."""

import signal
from argparse import Namespace
from pathlib import Path

from keelwatch.cli.output import Exit, say
from keelwatch.core.errors import InputError
from keelwatch.core.health import Health
from keelwatch.core.settings_file import read_settings
from keelwatch.shore.centre import Centre, create_keys, set_up_store
from keelwatch.shore.settings import ShoreSettings

_FIRST_SETTINGS = """\
keys: shore-keys
store: shore-store
uplink:
  listen: 127.0.0.1:7443 # 0.0.0.0:7443 lets other machines in
  names: [localhost, 127.0.0.1] # add the name that sites dial
api:
  listen: 127.0.0.1:8080
"""


def read_shore(path: Path) -> ShoreSettings:
    if not path.exists():
        raise InputError(f"there is no {path}; `keelwatch shore setup` writes one")
    return read_settings(path, ShoreSettings)


def setup(options: Namespace) -> Exit:
    if not options.config.exists():
        options.config.write_text(_FIRST_SETTINGS)
        say(f"Wrote {options.config}.")
    if options.no_keys:
        set_up_store(read_shore(options.config))
        say("The store is set up.")
        return Exit.OK
    centre = Centre.set_up(read_shore(options.config))
    say(f"The shore centre {centre.journal.origin} is set up. Back up its keys, in {centre.settings.keys}.")
    return Exit.OK


def check(options: Namespace) -> Exit:
    read_shore(options.config)
    say(f"{options.config} is valid.")
    return Exit.OK


def keys(options: Namespace) -> Exit:
    create_keys(options.out)
    return Exit.OK


def run(options: Namespace) -> Exit:
    from keelwatch.console.app import Console  # noqa: PLC0415 - the servers are slow to import
    from keelwatch.console.desk import Desk  # noqa: PLC0415
    from keelwatch.services.health import log_as_json, serve_health  # noqa: PLC0415
    from keelwatch.shore.serve import serve  # noqa: PLC0415

    log_as_json("shore")
    centre, health = Centre.open(read_shore(options.config)), Health()
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: health.stopping.set())
    app = (console := Console(Desk.ashore(centre), health)).app
    if options.health:
        serve_health(health, options.health)
        app.router.routes[:] = [route for route in app.router.routes if getattr(route, "path", "") != "/metrics"]
    console.start(say)
    serve(centre, app, health)
    return Exit.OK
