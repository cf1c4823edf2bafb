"""The settings that shape what is seen and recorded. Every record names their hash."""

from functools import cache, cached_property
from importlib.metadata import version
from typing import Annotated, Any, Literal, get_args

import rfc8785
from pydantic import Field, JsonValue

from keelwatch.core.areas import Area
from keelwatch.core.grading import Grading
from keelwatch.core.ids import sha256
from keelwatch.core.settings_file import Strict
from keelwatch.core.settings_types import Name, Section, Spelling

DehazeMode = Literal["auto", "on", "off"]
_FINGERPRINT_LENGTH = 16


Kind = Annotated[Literal["visible", "thermal", "satellite"], Spelling]
Role = Annotated[Literal["lookout", "deck", "machinery_space", "car_deck"], Spelling]
LabelName = Literal["vessel", "fire", "smoke"]
Label = Annotated[LabelName, Spelling]


@cache
def get_software_version() -> str:
    """Return the version of the installed package."""
    return version("keelwatch")


class Zone(Area):
    guard: bool = Field(False, description="A vessel here is an incident.")


class Mask(Area):
    labels: tuple[Label, ...] = Field(("vessel", "fire", "smoke"), description="What is ignored here.")


class Mounting(Section):
    height_m: float = Field(gt=0, le=500, description="Of the lens above the water.")
    fov_deg: float = Field(ge=1, le=140, description="The horizontal field of view.")
    facing_deg: float = Field(0, ge=-180, le=360, description="Clockwise from the bow.")
    tilt_deg: float = Field(0, ge=-30, le=60, description="Below the horizontal, with the ship at rest.")
    sway_deg: float = Field(8, ge=0, le=30, description="The most that the ship rolls or pitches; 0 ashore.")


class Thresholds(Section):
    """By label, the confidence that counts as seen. Each replaces `min_confidence` and the model's own threshold."""

    vessel: float | None = Field(None, gt=0, le=1)
    fire: float | None = Field(None, gt=0, le=1)
    smoke: float | None = Field(None, gt=0, le=1)


class SensorSettings(Section):
    kind: Kind = "visible"
    role: Role | None = Field(None, description="Set for a camera that stands watch, and not for a file.")
    space: Name | None = Field(None, description="Cameras of one space share one fire incident.")
    mounting: Mounting | None = Field(None, description="Gives each contact a range and a bearing.")
    guard_m: float | None = Field(None, gt=0, le=20_000, description="A vessel this near is an incident.")
    zones: dict[Name, Zone] = Field(default_factory=dict, max_length=50)
    masks: dict[Name, Mask] = Field(default_factory=dict, max_length=50)
    fps: Annotated[float, Field(gt=0, le=1000)] | Literal["all"] = Field(
        5.0, description="Frames analysed for each second of video."
    )
    far: bool = Field(False, description="Also search near the horizon at full resolution.")
    thresholds: Thresholds = Thresholds()

    @property
    def indoor(self) -> bool:
        return self.role in ("machinery_space", "car_deck")

    def kept_side(self, working_side: int) -> int | None:
        """The longest side worth keeping of a frame, or None if the search needs every pixel."""
        return None if self.far or self.kind == "satellite" else working_side


class Confirmation(Section):
    """For how many seconds a thing must keep being seen before it counts."""

    vessel: float = Field(1.0, ge=0, le=600)
    fire: float = Field(1.5, ge=0, le=600)
    smoke: float = Field(3.0, ge=0, le=600)


class Analysis(Section):
    dehaze: Annotated[DehazeMode, Spelling] = "auto"
    min_confidence: float | None = Field(None, ge=0, le=1, description="Replaces the model's own thresholds.")
    confirm_s: Confirmation = Confirmation()
    rigid_confidence: float = Field(0.7, ge=0, le=1, description="Needed of flame or smoke that keeps its shape.")
    lose_s: float = Field(4, gt=0, le=600, description="A track ends when unseen for this long.")
    clear_s: float = Field(60, gt=0, le=86400, description="An incident clears when unseen for this long.")
    heartbeat_s: float = Field(300, ge=1, le=86400)
    recover_s: float = Field(10, ge=0, le=3600, description="A camera's fault clears when it has worked this long.")
    steady_s: float = Field(30, ge=1, le=600, description="A contact is followed this long before it is flagged.")
    grading: Grading = Grading()

    @cached_property
    def fingerprint(self) -> str:
        """A hash of these settings and of the software version that applies them."""
        return _compute_fingerprint([self.model_dump(mode="json"), get_software_version()])


class ModelDescription(Strict):
    """A detector, as the signed settings name it."""

    name: str
    sha256: str = Field(description="Of the weights.")
    card: dict[str, Any]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the weights and the card."""
        return _compute_fingerprint([self.sha256, self.card])


def resolve_thresholds(card_thresholds: dict[str, float], min_confidence: float | None) -> dict[str, float]:
    """Return each label's threshold for a camera that sets none. A label that the card omits has the threshold 1."""
    if min_confidence is not None:
        return dict.fromkeys(get_args(LabelName), min_confidence)
    return {label: card_thresholds.get(label, 1) for label in get_args(LabelName)}


class InForce(Strict):
    """All that applies to one sensor."""

    sensor: SensorSettings = SensorSettings()
    analysis: Analysis = Analysis()
    model: ModelDescription | None = None
    limits: dict[str, JsonValue] = Field({}, description="The limits at which this kind of sensor alarms or faults.")
    layout: dict[str, JsonValue] | None = Field(None, description="Of a hold.")

    @cached_property
    def thresholds(self) -> dict[str, float]:
        """By label, the confidence thresholds that the detect stage applies. Empty without a `model`."""
        if not self.model:
            return {}
        defaults = resolve_thresholds(self.model.card["thresholds"], self.analysis.min_confidence)
        return defaults | self.sensor.thresholds.model_dump(exclude_none=True)

    @cached_property
    def frame_fields(self) -> dict[str, Any]:
        """The fields of `Frame` that these settings decide. Later stages apply them, so they are what is signed."""
        return {
            "modality": self.sensor.kind.upper(),
            "far": self.sensor.far,
            "indoor": self.sensor.indoor,
            "thresholds": self.thresholds,
            "model_fingerprint": self.model.fingerprint if self.model else "",
            "analysis_fingerprint": self.analysis.fingerprint,
        }

    @cached_property
    def json_text(self) -> str:
        """The body of the `settings` record, as canonical JSON."""
        values = self.model_dump(mode="json")
        values["thresholds"] = self.thresholds
        values["version"] = get_software_version()
        return rfc8785.dumps({name: value for name, value in values.items() if value}).decode()

    @cached_property
    def digest(self) -> str:
        return sha256(self.json_text.encode())


def _compute_fingerprint(values: list[Any]) -> str:
    return sha256(rfc8785.dumps(values))[:_FINGERPRINT_LENGTH]
