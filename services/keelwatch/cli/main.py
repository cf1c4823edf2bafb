"""The entry point. A command's module is imported only when it runs, so that help is instant."""

import importlib
import os
import sys
from collections.abc import Sequence

from keelwatch.cli.arguments import parser
from keelwatch.cli.output import Exit, complain
from keelwatch.core.errors import KeelwatchError, VerificationError

_EXTRAS = {
    "training": ("torch", "timm", "safetensors", "effdet", "transformers"),
    "services": ("faust", "confluent_kafka", "grpc_health", "psycopg", "tritonclient", "boto3"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    # NumPy's own threads would only spin against the detector's.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    options = parser().parse_args(arguments)
    module, function = options.handler.split(":")
    try:
        return int(getattr(importlib.import_module(f"keelwatch.cli.{module}"), function)(options))
    except KeelwatchError as error:
        complain(str(error))
        return Exit.FAILED_VERIFICATION if isinstance(error, VerificationError) else Exit.BAD_INPUT
    except ModuleNotFoundError as error:
        extra = next((name for name, modules in _EXTRAS.items() if error.name in modules), None)
        if extra is None:
            raise
        complain(f"this command needs the {extra} extra: run `pip install '.[{extra}]'` in Keelwatch's folder")
        return Exit.BAD_INPUT
    except KeyboardInterrupt:
        complain("interrupted")
        return Exit.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would fail too
        return Exit.PIPE_CLOSED
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return Exit.BAD_INPUT
