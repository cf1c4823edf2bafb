"""Parts of a picture, in shares of its width and height, so that they follow a change of resolution."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from keelwatch.core.arrays import Floats
from keelwatch.core.settings_types import Section

Share = Annotated[float, Field(ge=0, le=1)]
_ALONG = (np.arange(7) + 0.5) / 7
_SAMPLES = np.stack(np.meshgrid(_ALONG, _ALONG), axis=-1).reshape(-1, 2)


class Area(Section):
    box: tuple[Share, Share, Share, Share] | None = Field(None, description="Left, top, right and bottom.")
    polygon: tuple[tuple[Share, Share], ...] | None = Field(None, min_length=3, max_length=100)

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if bool(self.box) == bool(self.polygon):
            raise ValueError("give either box or polygon")
        if self.box and not (self.box[0] < self.box[2] and self.box[1] < self.box[3]):
            raise ValueError("a box is left, top, right and bottom, measured from the top left corner")
        return self

    def corners(self) -> Floats:
        if self.box:
            left, top, right, bottom = self.box
            return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
        return np.array(self.polygon)

    def holds(self, points_xy: Floats) -> np.ndarray:
        """By the number of edges that a ray to the right crosses."""
        corners = self.corners()
        (x1, y1), (x2, y2) = corners.T, np.roll(corners, 1, axis=0).T
        x, y = points_xy.clip(1e-6, 1 - 1e-6).T[:, :, None]  # a thing at the picture's edge is inside an area there
        crossed = ((y1 > y) != (y2 > y)) & (((x - x1) * (y2 - y1) < (y - y1) * (x2 - x1)) == (y2 > y1))
        return np.asarray(crossed.sum(axis=1) % 2 == 1)

    def share_of(self, xyxy: Sequence[float], size_wh: tuple[int, int]) -> float:
        """How much of a box, given in pixels, lies inside."""
        start, end = np.reshape(list(xyxy), (2, 2)) / size_wh
        return float(self.holds(start + _SAMPLES * (end - start)).mean())

    def holds_foot(self, xyxy: Sequence[float], size_wh: tuple[int, int]) -> bool:
        """Whether a thing stands inside: a vessel floats, and a fire burns, at the bottom of its box."""
        x1, y1, x2, y2 = xyxy
        return bool(self.holds(np.array([[(x1 + x2) / 2, y2 - 0.1 * (y2 - y1)]]) / size_wh)[0])
