"""The commands of a shore centre, and of a site that reports to one."""

import argparse
from pathlib import Path

from keelwatch.cli.arguments.common import Commands, add_command, add_group, json_option, store_option, within
from keelwatch.cli.arguments.log import moment, period_options

_CONFIG = Path("shore.yaml")


def add(commands: Commands) -> None:
    top = add_command(commands, "shore", "shore:run", "gather, countersign and query the logs of a fleet")
    top.add_argument("--config", type=Path, default=_CONFIG, metavar="FILE", help="default: %(default)s")
    group = top.add_subparsers(metavar="[COMMAND]")
    run = _configured(group, "run", "shore:run", "run a replica of the shore centre; the same as giving no command")
    for command, default in ((top, None), (run, argparse.SUPPRESS)):
        command.add_argument(
            "--health", default=default, metavar="HOST:PORT", help="serve the probes here too, and /metrics only here"
        )
    command = _configured(group, "setup", "shore:setup", "make the settings, keys and tables that are missing")
    command.add_argument("--no-keys", action="store_true", help="the tables alone, without reading or making keys")
    _configured(group, "check", "shore:check", "check the settings, without opening anything that they name")
    command = add_command(group, "keys", "shore:keys", "make the keys alone, for a secret store")
    command.add_argument("--out", type=Path, required=True, metavar="DIR")
    _sites(group)
    _tokens(add_group(group, "token", "manage API tokens"))
    _questions(group)
    _uplink(add_group(commands, "uplink", "send a store's log to a shore centre"))


def _configured(group: Commands, name: str, handler: str, summary: str) -> argparse.ArgumentParser:
    command = add_command(group, name, handler, summary)
    command.add_argument("--config", type=Path, default=argparse.SUPPRESS, metavar="FILE", help=f"default: {_CONFIG}")
    return command


def _sites(group: Commands) -> None:
    def on_site(name: str, summary: str) -> argparse.ArgumentParser:
        command = _configured(group, name, f"shore_admin:{name}", summary)
        command.add_argument("site", type=str.lower, metavar="SITE", help="its short id, such as aurora")
        return command

    invite = on_site("invite", "print a one-time token with which a site enrols, or enrols anew")
    invite.add_argument("--days", type=within(1e-6, 365), default=7, help="how long it is good for (default: 7)")
    for command in (invite, on_site("describe", "rename a site, or move it to another fleet")):
        command.add_argument("--name", help="as people know it")
        command.add_argument("--fleet")
    command = on_site("revoke", "refuse a site from now on")
    command.add_argument("--reason", required=True)
    command.add_argument("--key-stolen", type=moment, metavar="TIME", help="its signing key is in other hands since")
    command = on_site("outage", "declare that a site will be silent")
    ending = command.add_mutually_exclusive_group(required=True)
    ending.add_argument("--until", type=moment, metavar="TIME")
    ending.add_argument("--end", action="store_true")
    command.add_argument("--from", dest="starts_at", type=moment, metavar="TIME", help="default: now")
    command.add_argument("--reason", default="")
    command = _configured(group, "act", "shore_admin:act", "act on an incident, and tell its site")
    command.add_argument("action", choices=("acknowledge", "hold", "release", "request_clip"))
    command.add_argument("incident", metavar="INCIDENT")
    command.add_argument("--revision", type=int, help="as `incidents` listed it; refused if it has changed since")


def _tokens(group: Commands) -> None:
    command = _configured(group, "create", "shore_admin:create_token", "print a new API token, this once")
    command.add_argument("name", metavar="NAME")
    command.add_argument("--role", type=str.lower, choices=("auditor", "operator", "admin"), default="auditor")
    command.add_argument("--fleet", action="append", help="only this fleet; may be repeated")
    command.add_argument("--days", type=within(1e-6, 3660), default=365, help="how long it is good for (default: 365)")
    json_option(_configured(group, "list", "shore_admin:list_tokens", "list the API tokens"))
    _configured(group, "revoke", "shore_admin:revoke_token", "revoke an API token").add_argument("name", metavar="NAME")


def _questions(group: Commands) -> None:
    json_option(_configured(group, "sites", "shore_query:sites", "list the sites and how each stands"))
    _configured(group, "trust", "shore_query:trust", "print a trust file for auditors")
    for name in ("incidents", "records"):
        command = _configured(group, name, f"shore_query:{name}", f"list {name}, newest first")
        for option, example in (("site", "aurora"), ("kind", "fire"), ("severity", "critical")):
            command.add_argument(f"--{option}", action="append", default=[], help=f"such as {example}; may be repeated")
        period_options(command)
        command.add_argument("--limit", type=within(1, 1000, int), default=100, help="of a page (default: 100)")
        command.add_argument("--cursor", default="", help="go on where the last page ended")
        json_option(command)
    command.add_argument("--csv", type=Path, metavar="FILE", help="write every page to this file instead")


def _uplink(group: Commands) -> None:
    enrol = add_command(group, "enrol", "uplink:enrol", "trade an invitation for this site's identity")
    enrol.add_argument(
        "--new-log", action="store_true", help="after a restore or a lost key: begin a log that succeeds the old one"
    )
    run = add_command(group, "run", "uplink:run", "keep shore up to date with a store")
    for command in (enrol, run):
        store_option(command)
        command.add_argument("--shore", required=True, metavar="HOST:PORT")
        command.add_argument(
            "--token-file", type=Path, required=command is enrol, metavar="FILE", help="the invitation"
        )
    run.add_argument("--kbit-s", type=within(1, 10**7), metavar="N", help="the budget (default: 256)")
    run.add_argument("--mib-a-day", type=within(0.001, 10**7), metavar="N", help="beyond it, only alarms are sent")
    run.add_argument("--clips", choices=("last", "on_request"), help="default: last")
    run.add_argument("--until-sent", action="store_true", help="stop once shore has everything")
