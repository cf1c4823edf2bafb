"""keelwatch run"""

import contextlib
import logging
import signal
import threading
from argparse import Namespace
from typing import Any

from keelwatch.cli.output import Exit, counted, emit, say
from keelwatch.watch.embedded import Embedded, sole_watch
from keelwatch.watch.settings import SiteFile, read_site
from keelwatch.watch.watchdog import WatchedSite
from keelwatch.watch.watchdog_process import run_watchdog


def run(options: Namespace) -> Exit:
    site, stopping = read_site(options.file), threading.Event()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(stop) != signal.SIG_IGN or stop != signal.SIGHUP:  # under nohup it stays ignored
            signal.signal(stop, lambda *_: stopping.set())

    def told(alert: dict[str, Any]) -> None:
        with contextlib.suppress(OSError):  # a closed terminal or a full disk must not end the watch
            if options.json:
                emit(alert)
            else:
                say(f"{alert['observed_at'][:19]}Z {alert['severity']:8} {alert['text']} [{alert['incident']}]")

    with sole_watch(site, told) as watch, _run_watchdog(site, watch), _console(site):
        counts = {"camera": len(site.cameras), "hold": len(site.holds)}
        watched = " and ".join(counted(count, what) for what, count in counts.items() if count)
        say(f"Watching {watched}; the log is in {site.store}.", aside=True)
        watch.station.run(watch, stopping)
    return Exit.OK


def _run_watchdog(site: SiteFile, watch: Embedded) -> contextlib.AbstractContextManager[None]:
    if not site.alerts:
        return contextlib.nullcontext()
    watched_site = WatchedSite(watch.origin, site.name, site.alerts)
    return run_watchdog(watched_site, site.store, watch.station.supervisor.is_running, watch.write)


def _console(site: SiteFile) -> contextlib.AbstractContextManager[None]:
    if not site.console:
        return contextlib.nullcontext()
    from keelwatch.console.aboard import serving  # noqa: PLC0415 - the web server is slow to import
    from keelwatch.watch.console import desk_of  # noqa: PLC0415

    return serving(lambda: desk_of(site), lambda text: say(text, aside=True))
