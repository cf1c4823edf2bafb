"""The fuzzy system that grades a vessel, as a site may set it."""

from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from keelwatch.core.settings_types import Section


def _rising(corners: tuple[float, float, float]) -> tuple[float, float, float]:
    if not corners[0] < corners[1] < corners[2]:
        raise ValueError("expected a left foot, a peak and a right foot, each larger than the last")
    return corners


Triangle = Annotated[tuple[float, float, float], AfterValidator(_rising)]
Verdicts = Annotated[str, Field(pattern="^[DRI]{3} [DRI]{3} [DRI]{3}$"), BeforeValidator(lambda x: str(x).upper())]


class Sets(Section):
    """`low` stays at one below its peak, and `high` above its own."""

    low: Triangle
    medium: Triangle
    high: Triangle

    @model_validator(mode="after")
    def _no_value_left_out(self) -> Self:
        low, medium, high = self.low, self.medium, self.high
        if not (low[1] < medium[1] < high[1] and medium[0] < low[2] and high[0] < medium[2]):
            raise ValueError("the peaks must rise from low to high, and each set must overlap the next")
        return self


class Rules(Section):
    """For each confidence: a word for a low, medium and high screen ratio; in it, a letter for each distance."""

    low: Verdicts = "DDD DDD RRD"
    medium: Verdicts = "RDD RRD IRR"
    high: Verdicts = "RRD IRR III"


class Grading(Section):
    confidence: Sets = Sets(low=(0, 0.2, 0.5), medium=(0.2, 0.5, 0.8), high=(0.5, 0.8, 1))
    screen_ratio: Sets = Sets(low=(0.001, 0.01, 0.05), medium=(0.01, 0.05, 0.1), high=(0.05, 0.1, 0.5))
    distance_m: Sets = Sets(low=(0, 200, 500), medium=(200, 450, 700), high=(500, 700, 1000))
    rules: Rules = Rules()
