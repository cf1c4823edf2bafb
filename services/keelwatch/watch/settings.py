"""What a site watches and whom it tells: the site file, and each site of the services' configuration."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from keelwatch.alerts.settings import Destination
from keelwatch.console.settings import AboardSettings
from keelwatch.core.hold_settings import HoldRules, HoldSettings
from keelwatch.core.settings import Analysis, InForce
from keelwatch.core.settings_file import read_settings
from keelwatch.core.settings_types import File, Name, Section
from keelwatch.detect.card import Model
from keelwatch.ingest.camera_settings import CameraSettings
from keelwatch.ingest.navigation_settings import NavigationSettings
from keelwatch.runtime.models import Models, describe_model
from keelwatch.uplink.settings import UplinkSettings

OWN_SENSORS = ("navigation", "storage", "alerts", "uplink", "clock", "crew")
NAVIGATION, STORAGE, ALERTS, UPLINK, CLOCK, CREW = OWN_SENSORS
_CAMERA_LIMITS = {"timeout_s", "offline_s", "frozen_s", "obscured_s", "quiet_s"}


class Retention(Section):
    budget_gb: float = Field(50, gt=0, le=10**6, description="For pictures and clips.")
    reserve_gb: float = Field(0.5, ge=0, le=10**4, description="Of the disk, left free for records.")
    routine_days: float = Field(30, gt=0, le=36500, description="For pictures that belong to no incident.")
    incident_days: float = Field(730, gt=0, le=36500)
    remove_unsent: bool = Field(False, description="Let incidents' evidence go although shore does not have it.")


class Watched(Section):
    name: Name | None = Field(None, description="What alerts call the site.")
    cameras: dict[Name, CameraSettings] = Field(default_factory=dict, max_length=256)
    holds: dict[Name, HoldSettings] = Field(default_factory=dict, max_length=256)
    navigation: NavigationSettings | None = None
    alerts: dict[Name, Destination] = Field(default_factory=dict, max_length=32)
    uplink: UplinkSettings | None = None
    retention: Retention = Retention()

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [*OWN_SENSORS, *self.cameras, *self.holds]
        if taken := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"the name {taken} is taken; call the camera or hold something else")
        return self

    def sensors(self) -> list[str]:
        own = {NAVIGATION: self.navigation, STORAGE: True, ALERTS: self.alerts, UPLINK: self.uplink}
        return [*self.cameras, *self.holds, *(name for name, present in own.items() if present)]

    def build_signed_settings(self, name: str, analysis: Analysis, models: Mapping[str, Model]) -> InForce:
        """Return everything that decides the alarms of the sensor `name`, without any address, path or secret.

        `models` is by kind of sensor. A hold's layout can change while it is watched, so `HoldWatch` adds it.
        """
        if camera := self.cameras.get(name):
            limits = camera.model_dump(include=_CAMERA_LIMITS)
            model = describe_model(models[camera.kind])
            return InForce(sensor=camera.on_record, analysis=analysis, model=model, limits=limits)
        if hold := self.holds.get(name):
            return InForce(analysis=analysis, limits=hold.model_dump(include=set(HoldRules.model_fields)))
        if name == NAVIGATION and self.navigation:
            return InForce(analysis=analysis, limits=self.navigation.model_dump(include={"stale_s", "ais_listen_s"}))
        return InForce(analysis=analysis)


class SiteFile(Watched):
    store: File = Field(Path("store"), validate_default=True)
    models: Models = Models()
    analysis: Analysis = Analysis()
    console: AboardSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _default_empty_console(cls, values: object) -> object:
        """Treat a `console:` key without a value as the default settings; only an absent key disables the console."""
        if isinstance(values, dict) and "console" in values and values["console"] is None:
            return values | {"console": {}}
        return values

    @model_validator(mode="after")
    def _watches_something(self) -> Self:
        if not (self.cameras or self.holds):
            raise ValueError("there is nothing to watch: list a camera under `cameras`, or a hold under `holds`")
        return self


def read_site(path: Path) -> SiteFile:
    return read_settings(path, SiteFile)
