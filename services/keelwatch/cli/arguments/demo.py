"""The demo command."""

from pathlib import Path

from keelwatch.cli.arguments.common import Commands, add_command, within


def add(commands: Commands) -> None:
    command = add_command(commands, "demo", "demo:demo", "run a shore centre, its console and three simulated ships")
    command.add_argument("footage", type=Path, nargs="?", help="scan this instead, then export and verify its log")
    command.add_argument("--scan", action="store_true", help="do the same with simulated footage")
    command.add_argument("--port", type=within(1, 65535, int), metavar="N", help="default: 8080, if it is free")
    command.add_argument("--once", action="store_true", help="end as soon as every alarm of the story is ashore")
    command.add_argument(
        "--minutes", type=within(0, 10**5), metavar="N", help="default: until Ctrl-C, or 10 without a terminal"
    )
    command.add_argument("--out", type=Path, default=Path("keelwatch-demo"), metavar="DIR", help="default: %(default)s")
