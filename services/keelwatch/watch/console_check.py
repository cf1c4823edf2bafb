"""The console's part of `keelwatch check`."""

import socket

from keelwatch.console.settings import AboardSettings
from keelwatch.core.errors import InputError
from keelwatch.core.settings_types import host_and_port


def check_console(settings: AboardSettings) -> str:
    """Bind and release `settings.listen`. Raise InputError if the console could not listen there."""
    host, port = host_and_port(settings.listen)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise InputError(
            f"cannot listen on {settings.listen}: {error.strerror}; "
            f"set console.listen, or stop the program that uses port {port}, which may be this site's own watch"
        ) from error
    return f"it can listen on {settings.listen}"
