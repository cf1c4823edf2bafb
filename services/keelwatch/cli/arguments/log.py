"""The log commands."""

import argparse
from datetime import datetime
from pathlib import Path

from keelwatch.cli.arguments.common import (
    Commands,
    add_command,
    add_group,
    json_option,
    store_option,
)

_TRUST_HELP = "YAML that lists the keys of sites and witnesses, and kept checkpoints"


class _Report(argparse.Action):
    """Only a report needs the templates, which the verifier proper does without."""

    def __call__(
        self, parser: object, namespace: argparse.Namespace, values: object, option_string: object = None
    ) -> None:
        namespace.report, namespace.handler = values, "log_report:verify"


def add(commands: Commands) -> None:
    group = add_group(commands, "log", "export, verify and look after the signed log")

    def on_store(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        command = add_command(group, name, f"log_store:{handler}", summary)
        store_option(command)
        other = command.add_mutually_exclusive_group()
        other.add_argument("--config", type=Path, metavar="FILE", help="use the services' store instead")
        other.add_argument("--shore", type=Path, metavar="FILE", help="use a shore centre's store instead")
        json_option(command)
        return command

    on_store("key", "key", "print the key that verifies a store's log")
    _export(on_store("export", "export", "copy the log and its pictures into a bundle"))
    _verify(add_command(group, "verify", "log_verify:verify", "check a bundle, offline"))

    command = on_store("disclose", "disclose", "write out positions that a bundle withheld")
    command.add_argument("--record", action="append", default=[], metavar="ID", help="may be repeated")
    command.add_argument("--incident", action="append", default=[], metavar="ID", help="may be repeated")
    command.add_argument("--out", type=Path, required=True, metavar="FILE")

    command = on_store("audit", "audit", "check a whole store, and that its query columns agree with the signed bytes")
    command.add_argument("--trust", type=Path, metavar="FILE", help=_TRUST_HELP)

    command = on_store("rotate", "rotate", "hand the log over to a new signing key")
    command.add_argument("--site", metavar="ORIGIN", help="with --config: whose key")
    command.add_argument("--prepare", type=Path, metavar="FILE", help="for read-only keys: only write the next key")

    command = on_store("backup", "backup", "copy a store and its keys, even while it is in use")
    command.add_argument("--out", type=Path, required=True, metavar="DIR")


def moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip().upper().removesuffix("UTC").strip())
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r}: write a time as 2027-01-31 or 2027-01-31T14:30 (UTC)") from None


def period_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--since", type=moment, metavar="TIME", help="such as 2027-01-31T14:30; UTC unless it says")
    command.add_argument("--until", type=moment, metavar="TIME", help="exclusive")


def _export(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--out", type=Path, required=True, metavar="BUNDLE", help="a folder, or one file if it ends in .zip"
    )
    command.add_argument(
        "--site", action="append", default=[], metavar="SITE", help="only this site or log; may be repeated"
    )
    command.add_argument(
        "--incident", action="append", default=[], metavar="ID", help="only this incident; may be repeated"
    )
    period_options(command)
    command.add_argument(
        "--withhold-positions", action="store_true", help="leave out targets' positions, and so all pictures"
    )
    command.add_argument(
        "--kept",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a checkpoint that the auditor holds, for a partial bundle to prove that the log only grew since",
    )


def _verify(command: argparse.ArgumentParser) -> None:
    command.add_argument("bundle", type=Path, metavar="BUNDLE")
    trust = command.add_mutually_exclusive_group(required=True)
    trust.add_argument("--key", help="the verifier key, or a file that holds it")
    trust.add_argument("--trust", type=Path, metavar="FILE", help=_TRUST_HELP)
    command.add_argument("--disclosures", type=Path, metavar="FILE", help="withheld positions, handed over later")
    command.add_argument("--report", type=Path, action=_Report, metavar="FILE", help="also write a page to print")
    json_option(command)
