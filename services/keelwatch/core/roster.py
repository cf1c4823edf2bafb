"""The settings of a site's cameras, learnt from their own reports, so that no later stage needs the site file."""

from dataclasses import dataclass, field

from pydantic import BaseModel

from keelwatch.core.messages_pb2 import Report
from keelwatch.core.settings import SensorSettings

_UNKNOWN = SensorSettings()


class _SignedSettings(BaseModel):
    """The one section of a report's `settings_json` that is read here. Other sections are ignored."""

    sensor: SensorSettings = _UNKNOWN


@dataclass
class Roster:
    cameras: dict[str, SensorSettings] = field(default_factory=dict)

    def settings_of(self, report: Report) -> SensorSettings:
        name = report.at.sensor
        if report.settings_json and (told := _SignedSettings.model_validate_json(report.settings_json).sensor).role:
            self.cameras[name] = told
        elif report.settings_json and not report.end.retired:  # a file, or a pushed stream, of the same name
            return _UNKNOWN
        return (self.cameras.pop if report.end.retired else self.cameras.get)(name, _UNKNOWN)
