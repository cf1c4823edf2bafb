"""How one hold is watched."""

import math
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from keelwatch.core.settings_types import File, Section

REMEMBERED_S = 6 * 3600
"""How far back a hold's baseline reaches."""
LONG_BASELINE_S = 7 * 86400
"""How far back the baseline for a slow rise reaches."""
LONG_BASELINE_STEP_S = 1800
ZERO_C_K = 273.15
SCALES = {
    "celsius": (1.0, 0.0),
    "fahrenheit": (5 / 9, -160 / 9),
    "kelvin": (1.0, -ZERO_C_K),
    "decikelvin": (0.1, -ZERO_C_K),
    "centikelvin": (0.01, -ZERO_C_K),
}


def gain_and_offset(scale: str) -> tuple[float, float]:
    """Degrees Celsius are gain x value + offset."""
    try:
        gain, offset = SCALES.get(scale.lower()) or map(float, scale.split(":"))
    except ValueError:
        gain = offset = math.nan
    if not (0 < gain < math.inf and math.isfinite(offset)):
        raise ValueError(f"{scale} is not a scale; expected {', '.join(SCALES)}, or GAIN:OFFSET as in 0.04:-273.15")
    return gain, offset


def _checked_scale(scale: str) -> str:
    gain_and_offset(scale)
    return scale


class HoldRules(Section):
    method: Literal["fit", "mlp"] = "fit"
    rise_k: float = Field(3.5, ge=1, le=50, description="The local rise over the hold's baseline that is an alarm.")
    silent_s: float = Field(660, ge=1, le=86400, description="An imager unheard for this long is a fault.")


class FrameFolder(Section):
    folder: File
    scale: Annotated[str, AfterValidator(_checked_scale)] | None = Field(None, description="Of 16-bit frames.")


class HoldSettings(HoldRules):
    layout: File
    stowage: File | None = Field(None, description="A BAPLIE plan. It is read again when it changes, as the layout is.")
    readings: File | None = Field(None, description="A folder into which files of readings come.")
    frames: dict[str, FrameFolder] = Field({}, description="By imager, a folder into which radiometric frames come.")

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.readings or self.frames):
            raise ValueError("a hold needs `readings`, `frames` or both")
        return self
