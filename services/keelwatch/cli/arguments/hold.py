"""The hold commands."""

import argparse
from pathlib import Path

from keelwatch.cli.arguments.common import Commands, add_command, add_group, json_option, within


def add(commands: Commands) -> None:
    group = add_group(commands, "hold", "find a burning container from a hold's thermal imagers")
    command = add_command(group, "locate", "hold:locate", "say whether a hold burns, and which container")
    _layout_option(command)
    command.add_argument(
        "readings", type=Path, nargs="+", metavar="READINGS", help="tables of time, imager, slot and temperature_c"
    )
    command.add_argument("--together", action="store_true", help="the files are one history, not one each")
    command.add_argument(
        "--stowage", type=Path, metavar="FILE", help="a BAPLIE plan, to name containers and their goods"
    )
    command.add_argument(
        "--method", type=str.lower, choices=("fit", "mlp"), default="fit", help="mlp is for comparison (default: fit)"
    )
    command.add_argument("--rise", type=within(1, 50), metavar="K", help="the local rise that alarms (default: 3.5)")
    command.add_argument("--report", type=Path, metavar="FILE", help="write an HTML page with the bay diagrams")
    json_option(command)

    command = add_command(group, "read", "hold_read:read", "read the temperatures of radiometric frames")
    command.add_argument(
        "files", type=Path, nargs="+", metavar="FILE", help="FLIR JPEG, 16-bit or float TIFF, 16-bit PNG, or a CSV grid"
    )
    command.add_argument(
        "--scale",
        help="what the values are: centikelvin, decikelvin, kelvin, celsius, fahrenheit, or GAIN:OFFSET to Celsius; "
        "needed for 16-bit frames",
    )
    _layout_option(command, required=False)
    command.add_argument("--imager", metavar="NAME", help="with --layout: give each slot's temperature too")
    json_option(command)

    command = add_command(group, "plan", "hold:plan", "show where fires would be misplaced, and where to add an imager")
    _layout_option(command)
    command.add_argument("--hottest-only", action="store_true", help="each imager reports only its hottest container")
    command.add_argument(
        "--width", type=within(1, 32, int), metavar="N", help="containers that one more would see (default: as most do)"
    )
    command.add_argument("--report", type=Path, metavar="FILE", help="write an HTML page with the bay diagram")
    json_option(command)


def _layout_option(command: argparse.ArgumentParser, *, required: bool = True) -> None:
    command.add_argument(
        "--layout", type=Path, required=required, metavar="FILE", help="the bay and its imagers, in YAML"
    )
