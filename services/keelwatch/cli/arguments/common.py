"""Options that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path

type Commands = "argparse._SubParsersAction[argparse.ArgumentParser]"

DEFAULT_STORE = Path("keelwatch-store")
SENSORS = ("visible", "thermal", "satellite")


def add_command(commands: Commands, name: str, handler: str, summary: str) -> argparse.ArgumentParser:
    command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
    command.set_defaults(handler=handler)
    return command


def add_group(commands: Commands, name: str, summary: str) -> Commands:
    return add_command(commands, name, "", summary).add_subparsers(required=True, metavar="COMMAND")


def within(low: float, high: float, kind: type[float] | type[int] = float) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = kind(text.replace(",", "."))
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low:g} and {high:g}")
        return value

    return number


def rate(text: str) -> float | str:
    return "all" if text.lower() == "all" else within(0.001, 1000)(text)


def json_option(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON Lines; all else goes to standard error")


def store_option(command: argparse.ArgumentParser) -> None:
    command.add_argument("--store", type=Path, default=DEFAULT_STORE, metavar="DIR", help="default: %(default)s")


def fps_option(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--fps", type=rate, default=5, metavar="N|all", help="frames analysed a second of video (default: 5)"
    )


def sensor_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--sensor", type=str.lower, choices=SENSORS, default="visible")
    command.add_argument("--far", action="store_true", help="also search at full resolution for distant vessels")


def search_options(command: argparse.ArgumentParser) -> None:
    sensor_options(command)
    command.add_argument("--dehaze", type=str.lower, choices=("auto", "on", "off"), default="auto")
    command.add_argument("--model", metavar="PATH", help="a model's folder, an ONNX file, or a shipped model's name")
