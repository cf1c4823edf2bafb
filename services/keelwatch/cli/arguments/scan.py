"""The commands that look at files."""

from pathlib import Path

from keelwatch.cli.arguments.common import (
    Commands,
    add_command,
    fps_option,
    json_option,
    search_options,
    store_option,
    within,
)


def add(commands: Commands) -> None:
    _scan(commands)
    _dehaze(commands)


def _scan(commands: Commands) -> None:
    command = add_command(commands, "scan", "scan:scan", "find fire, smoke and vessels in pictures, videos and folders")
    command.add_argument("paths", type=Path, nargs="+", metavar="PATH")
    search_options(command)
    command.add_argument("--min-confidence", type=within(0, 1), metavar="X", help="replaces the model's thresholds")
    fps_option(command)
    store_option(command)
    command.add_argument(
        "--report", type=Path, metavar="DIR", help="for the report (default: in the store; none with --json)"
    )
    command.add_argument("--geojson", type=Path, metavar="FILE", help="write the ships of georeferenced scenes here")
    json_option(command)


def _dehaze(commands: Commands) -> None:
    command = add_command(commands, "dehaze", "dehaze:dehaze", "write each picture as the detector would see it")
    command.add_argument("images", type=Path, nargs="+", metavar="IMAGE")
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets <stem>.png for each picture")
    command.add_argument(
        "--reference",
        type=Path,
        metavar="PATH",
        help="the clear picture or a folder of them: report PSNR, SSIM and LOE",
    )
    json_option(command)
