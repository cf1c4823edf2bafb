"""keelwatch service"""

import logging
from argparse import Namespace

from keelwatch.cli.output import Exit, counted, emit, say
from keelwatch.core.clock import utc_text
from keelwatch.core.errors import InputError, KeelwatchError
from keelwatch.core.settings_types import host_and_port
from keelwatch.services.bus import Bus
from keelwatch.services.config import read_config
from keelwatch.services.health import log_as_json


def serve(options: Namespace) -> Exit:
    from keelwatch.services.run import run_service  # noqa: PLC0415

    try:
        host_and_port(options.health)
    except ValueError as error:
        raise InputError(f"--health: {error}") from error
    log_as_json(options.service)
    try:
        run_service(options.service, read_config(options.config), options.health)
    except Exception as error:
        expected = isinstance(error, KeelwatchError | OSError)
        logging.getLogger(__name__).critical("%s", error, exc_info=not expected)
        return Exit.BAD_INPUT
    return Exit.OK


def setup(options: Namespace) -> Exit:
    from keelwatch.services.setup import set_up  # noqa: PLC0415

    for key in set_up(read_config(options.config), with_keys=not options.no_keys):
        say(str(key))
    return Exit.OK


def check(options: Namespace) -> Exit:
    read_config(options.config).models.loaded()
    say(f"{options.config} is valid.")
    return Exit.OK


def dead_letters(options: Namespace) -> Exit:
    from keelwatch.services.dead_letters import dead_letters as read  # noqa: PLC0415

    count = 0
    for dead in read(Bus(read_config(options.config).kafka, "replay"), replay=options.replay):
        count += 1
        facts = {"failed_at": utc_text(dead.failed_at_us), "service": dead.service, "topic": dead.topic}
        if options.json:
            emit(facts | {"bytes": len(dead.value), "reason": dead.reason})
        else:
            say(f"{' '.join(facts.values())}: {dead.reason}")
    say(f"{counted(count, 'dead letter')}{' replayed' * options.replay}.", aside=options.json)
    return Exit.OK


def triton_models(options: Namespace) -> Exit:
    from keelwatch.detect.shelf import write_model  # noqa: PLC0415
    from keelwatch.services.triton_repository import copy_python_backend  # noqa: PLC0415

    models = list({id(model): model for model in read_config(options.config).models.loaded().values()}.values())
    if len({model.name for model in models}) < len(models):
        raise InputError("two of the models have the same name; rename the folder of one")
    for model in models:
        write_model(model, options.out / model.name, options.backend)
        if options.backend == "python":
            copy_python_backend(options.out / model.name)
        say(str(options.out / model.name))
    return Exit.OK
