"""The commands that run or feed the services."""

import argparse
from pathlib import Path

from keelwatch.cli.arguments.common import (
    Commands,
    add_command,
    add_group,
    fps_option,
    json_option,
    sensor_options,
)

SERVICES = ("ingest", "dehaze", "detect", "dri", "incidents", "signer")
WATCH_SERVICES = ("site", "thermal")
"""Needed only where a site lists cameras, holds, alerts or an uplink."""
WATCHDOG_SERVICE = "watchdog"
"""Needed where a site lists alerts."""


def add(commands: Commands) -> None:
    _service(commands)
    _push(commands)


def _service(commands: Commands) -> None:
    group = add_group(commands, "service", "run one stage as a service, on Kafka, Triton and Postgres")

    def configured(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        command = add_command(group, name, f"service:{handler}", summary)
        command.add_argument(
            "--config", type=Path, default=Path("services.yaml"), metavar="FILE", help="default: %(default)s"
        )
        return command

    for name in dict.fromkeys((*SERVICES, *WATCH_SERVICES, WATCHDOG_SERVICE)):
        command = configured(name, "serve", f"run the {name} service")
        command.add_argument(
            "--health",
            default="127.0.0.1:0",
            metavar="HOST:PORT",
            help="for /healthz, /readyz and /metrics (default: a free port on loopback)",
        )
        command.set_defaults(service=name)
    command = configured("setup", "setup", "make the topics, tables, signing keys and tokens that are missing")
    command.add_argument("--no-keys", action="store_true", help="neither read nor make keys and tokens")
    configured("check", "check", "validate the configuration and its models, without reaching any server")
    command = configured("dead-letters", "dead_letters", "list the messages that could not be handled")
    command.add_argument("--replay", action="store_true", help="send each back to its topic")
    json_option(command)
    command = configured("triton-models", "triton_models", "write a Triton repository of the models in use")
    command.add_argument("--backend", choices=("onnxruntime", "python"), default="onnxruntime")
    command.add_argument("--out", type=Path, required=True, metavar="DIR")


def _push(commands: Commands) -> None:
    command = add_command(commands, "push", "push:push", "send pictures, scenes and videos to the ingest service")
    command.add_argument("paths", type=Path, nargs="+", metavar="PATH")
    command.add_argument("--to", default="127.0.0.1:7070", metavar="HOST:PORT", help="default: %(default)s")
    command.add_argument("--token-file", type=Path, required=True, metavar="FILE")
    command.add_argument(
        "--ca", type=Path, metavar="FILE", help="trust this authority; TLS is always used beyond loopback"
    )
    sensor_options(command)
    fps_option(command)
