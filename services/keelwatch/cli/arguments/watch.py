"""The commands of a live watch."""

import argparse
import re
from pathlib import Path

from keelwatch.cli.arguments.common import Commands, add_command, json_option
from keelwatch.cli.arguments.log import moment

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:[.,]\d+)?)\s*(s|sec|seconds?|m|min|minutes?|h|hr|hours?|d|days?)\s*"


def add(commands: Commands) -> None:
    _site_command(commands, "init", "watch_setup:init", "write a commented site file")

    command = _site_command(commands, "check", "watch_setup:check", "validate a site file, and try each sensor")
    command.add_argument("--pictures", type=Path, metavar="DIR", help="save each camera's picture with its zones")
    command.add_argument("--send-alerts", action="store_true", help="send each destination a test message")
    command.add_argument("--file-only", action="store_true", help="try nothing; only validate the file")
    _among_services(command)
    json_option(command)

    json_option(_site_command(commands, "run", "watch:run", "watch a site's cameras and holds until stopped"))

    _add_hot_work_commands(commands)
    command = _order(commands, "shelve", "silence the reminders of one open incident")
    command.add_argument("--incident", action=_StoreOnce, required=True, metavar="ID")
    command.add_argument("--revision", type=int, help="as the API gives it; refused if it has changed since")

    command = add_command(commands, "nmea", "nmea:decode", "print the positions and AIS targets in NMEA 0183 logs")
    command.add_argument("files", type=Path, nargs="+", metavar="FILE")
    json_option(command)


def duration(text: str) -> float:
    if not re.fullmatch(f"({_PART})+", text.lower().strip()):
        raise argparse.ArgumentTypeError(f"expected a time with its unit, such as 45m or 2h, not {text}")
    return sum(float(count.replace(",", ".")) * _SECONDS[unit[0]] for count, unit in re.findall(_PART, text.lower()))


def _add_hot_work_commands(commands: Commands) -> None:
    command = _order(commands, "suppress", "suppress fire and smoke alarms in zones, a camera or a space, for hot work")
    _add_selection_options(command)
    command.add_argument(
        "--from", dest="starts_at", type=moment, metavar="TIME", help="ISO 8601; UTC unless it says so (default: now)"
    )
    command = _order(commands, "resume", "end a suppression early")
    selection = _add_selection_options(command)
    selection.add_argument("--id", action=_StoreOnce, help="one suppression, as `suppressions` lists it")
    summary = "list the suppressions that are in force or scheduled"
    command = _site_command(commands, "suppressions", "watch_orders:list_suppressions", summary)
    _among_services(command)
    json_option(command)


def _add_selection_options(command: argparse.ArgumentParser) -> argparse._MutuallyExclusiveGroup:
    group = command.add_mutually_exclusive_group(required=True)
    group.add_argument("--camera", action=_StoreOnce, metavar="NAME")
    group.add_argument("--space", action=_StoreOnce, metavar="NAME", help="every camera of this space")
    zone_help = "of the camera; may be repeated (default: its whole image)"
    command.add_argument("--zone", dest="zones", action="append", default=[], metavar="NAME", help=zone_help)
    return group


class _StoreOnce(argparse.Action):
    """Refuses a second value, which would otherwise replace the first without notice."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: object, option: str | None = None
    ) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{option} may be given once; run the command once for each")
        setattr(namespace, self.dest, value)


def _site_command(commands: Commands, name: str, handler: str, summary: str) -> argparse.ArgumentParser:
    command = add_command(commands, name, handler, summary)
    command.add_argument("file", type=Path, nargs="?", default=Path("site.yaml"), help="default: %(default)s")
    return command


def _among_services(command: argparse.ArgumentParser) -> None:
    command.add_argument("--site", metavar="ORIGIN", help="the file configures the services; this site of theirs")


def _order(commands: Commands, name: str, summary: str) -> argparse.ArgumentParser:
    command = _site_command(commands, name, f"watch_orders:{name}", summary)
    if name != "resume":
        command.add_argument("--for", dest="for_s", type=duration, required=True, metavar="TIME", help="45m, 2h, ...")
    command.add_argument("--by", required=True, metavar="NAME", help="who orders it, for the record")
    command.add_argument("--reason", required=name != "resume", default="", help="such as the permit's number")
    _among_services(command)
    return command
