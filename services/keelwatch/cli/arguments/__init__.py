"""Every command and option. Each module here adds its own, and imports nothing slow."""

import argparse

from keelwatch.cli.arguments import console, demo, hold, log, model, scan, service, shore, watch


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # noqa: PLC0415 - slow to import

        print("keelwatch", version("keelwatch"))
        parser.exit()


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="keelwatch",
        description="Finds fire, smoke and vessels, and keeps signed records of what it saw.",
        epilog="Exit codes: 0 success, 1 failed verification, 2 bad input or usage, 3 a genuine but partial bundle.",
    )
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    for module in (demo, scan, watch, hold, log, shore, console, model, service):
        module.add(commands)
    return top
