"""The `console` setting of a site file."""

from typing import Self

from pydantic import model_validator

from keelwatch.core.settings_types import Address
from keelwatch.shore.console_settings import ConsoleSettings
from keelwatch.shore.settings import ApiListener


class AboardSettings(ConsoleSettings, ApiListener):
    listen: Address = "127.0.0.1:8090"

    @model_validator(mode="after")
    def _nothing_of_shore(self) -> Self:
        if self.grpc_listen or self.alerts:
            raise ValueError("aboard there is no grpc_listen, and alerts go under the site's own `alerts`")
        return self
