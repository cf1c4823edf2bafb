"""The commands for the console's accounts."""

import argparse
from pathlib import Path

from keelwatch.cli.arguments.common import Commands, add_command, add_group, json_option


def add(commands: Commands) -> None:
    group = add_group(commands, "account", "manage who may sign in to the console")
    made = _named(group, "add", "make an account, and print the one-time link that sets its password")
    for command in (made, _named(group, "change", "give an account another role or other fleets")):
        command.add_argument("--role", type=str.lower, choices=("auditor", "operator", "admin"), required=True)
        command.add_argument("--fleet", action="append", help="only this fleet; may be repeated")
    _named(group, "reset", "void an account's password, and print a link that sets a new one")
    _named(group, "remove", "remove an account")
    json_option(_placed(add_command(group, "list", "console:list_accounts", "list the accounts")))


def _named(group: Commands, name: str, summary: str) -> argparse.ArgumentParser:
    command = _placed(add_command(group, name, f"console:{name}", summary))
    command.add_argument("name", metavar="NAME")
    return command


def _placed(command: argparse.ArgumentParser) -> argparse.ArgumentParser:
    place = command.add_mutually_exclusive_group()
    place.add_argument("--config", type=Path, default=Path("shore.yaml"), metavar="FILE", help="default: %(default)s")
    place.add_argument("--site-file", type=Path, metavar="FILE", help="for the console aboard instead")
    return command
