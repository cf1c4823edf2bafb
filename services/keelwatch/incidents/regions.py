"""The regions of one camera's image that an incident has shown, and which changes in them are a new alarm.

A look-alike can hold an incident open for hours. Its region absorbs camera sway and changes of light. It does not
absorb flames beside it, which are a new region, or on top of it, which flicker or grow.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keelwatch.core.boxes import shares_inside

_SWAY_MARGIN = 0.03
"""As a fraction of the image, like all coordinates here."""
_AREA_PADDING = 0.01
"""Added to each side's length, so that a few pixels of jitter are not growth of a tiny box."""
_MIN_FRACTION_INSIDE = 0.5
_GROWTH_FACTOR = 2
_STILL_GROWTH_FACTOR = 4
"""The glow of a lamp widens at dusk without changing its shape."""
_GROWTH_CONFIRMATION_S = 3
_FLICKER_CONFIRMATION_S = 8
_INITIAL_MOTION_S = 3
_MAX_MOTION_SAMPLE_S = 2
_WINDOW_S = 60
_MAX_REGIONS = 32

type Box = list[float]


class Sighting(NamedTuple):
    """Flame or smoke in one frame. It is neither `rigid` nor `changing` if its motion was not measured."""

    label: str
    xyxy: Box
    track: int
    rigid: bool
    changing: bool


@dataclass
class Region:
    """One flame, plume or look-alike that a record has shown."""

    label: str
    extent: Box
    """Around where it has been: since it became still, or else within the current window."""
    latest: Box
    reference_area: float
    """What growth is measured against."""
    track: int = 0
    unseen_s: float = 0
    growth_s: float = 0
    still: bool = False
    motion_s: float = _INITIAL_MOTION_S
    """Seconds of changing shape less seconds of keeping it, from 0 to `_FLICKER_CONFIRMATION_S`."""
    unmeasured_s: float = 0
    window_s: float = 0
    window_max_area: float = 0

    def mark_interrupted(self) -> None:
        """Note a break in the sightings, after which it may be something else in the same position."""
        self.track = 0
        self.motion_s = max(self.motion_s, _INITIAL_MOTION_S)

    def update(self, sightings: Sequence[Sighting], elapsed_s: float, *, is_still_image: bool) -> set[str]:
        """Apply this frame's sightings of it, the closest first, and return the causes of a new alarm."""
        self.latest = _enclose(sighting.xyxy for sighting in sightings)
        self.track = sightings[0].track
        self.unseen_s = 0
        causes = set()
        if self._update_motion(sightings, elapsed_s):
            causes.add("flickering")
        if self._update_size(math.inf if is_still_image else elapsed_s):
            causes.add("grown")
        if not self.still or self.motion_s == 0:
            self.extent = _enclose([self.extent, self.latest])
        self._advance_window(elapsed_s)
        return causes

    def _update_motion(self, sightings: Sequence[Sighting], elapsed_s: float) -> bool:
        """Return whether it was still and now flickers."""
        self.unmeasured_s = min(self.unmeasured_s + elapsed_s, _MAX_MOTION_SAMPLE_S)
        if any(sighting.changing for sighting in sightings):
            self.motion_s = min(self.motion_s + self.unmeasured_s, _FLICKER_CONFIRMATION_S)
        elif any(sighting.rigid for sighting in sightings):
            self.motion_s = max(self.motion_s - self.unmeasured_s, 0)
        else:
            return False
        self.unmeasured_s = 0
        if self.still and self.motion_s == _FLICKER_CONFIRMATION_S:
            self.still = False
            return True
        if not self.still and self.motion_s == 0:  # it covers no more than it is now, whatever burned there before
            self.still = True
            self.extent = self.latest
            self.reference_area = min(self.reference_area, _measure_area(self.latest))
        return False

    def _update_size(self, elapsed_s: float) -> bool:
        """Return whether it has grown markedly, for `_GROWTH_CONFIRMATION_S`."""
        area = _measure_area(self.latest)
        keeps_shape = self.still and self.motion_s < _INITIAL_MOTION_S
        factor = _STILL_GROWTH_FACTOR if keeps_shape else _GROWTH_FACTOR
        if area < factor * self.reference_area:
            self.growth_s = max(self.growth_s - elapsed_s, 0)
            return False
        self.growth_s += elapsed_s
        if self.growth_s < _GROWTH_CONFIRMATION_S:
            return False
        self.growth_s = 0
        self.reference_area = area
        return True

    def _advance_window(self, elapsed_s: float) -> None:
        """Let a fire that has died down alarm again when it flares up."""
        self.window_s += elapsed_s
        self.window_max_area = max(self.window_max_area, _measure_area(self.latest))
        if self.window_s < _WINDOW_S:
            return
        if not self.still:
            self.extent = self.latest
            if self.window_max_area * _GROWTH_FACTOR < self.reference_area:
                self.reference_area = self.window_max_area
        self.window_s = 0
        self.window_max_area = 0


def update_regions(
    regions: list[Region], sightings: Sequence[Sighting], elapsed_s: float, *, is_still_image: bool = False
) -> set[str]:
    """Assign one frame's sightings to `regions`, add a region for each other one, and return the causes of an alarm."""
    assigned, remaining = _assign_closest(regions, sightings)
    causes = set()
    for sighting in sorted(remaining, key=lambda sighting: -_measure_area(sighting.xyxy)):
        owners = (index for index, own in assigned.items() if _is_part_of(sighting, regions[index], own[0]))
        owner_index = next(owners, None)
        if owner_index is not None:
            assigned[owner_index].append(sighting)
            continue
        assigned[len(regions)] = [sighting]
        regions.append(Region(sighting.label, sighting.xyxy, sighting.xyxy, _measure_area(sighting.xyxy)))
        causes.add("spread")
    for index, own in assigned.items():
        causes |= regions[index].update(own, elapsed_s, is_still_image=is_still_image)
    regions.sort(key=lambda region: region.unseen_s)
    del regions[max(_MAX_REGIONS, len(assigned)) :]
    return causes


def age_regions(regions: list[Region], elapsed_s: float, timeout_s: float) -> None:
    """Add `elapsed_s` of watched time, and forget the regions that are not still and were unseen for `timeout_s`."""
    regions[:] = [region for region in regions if region.still or region.unseen_s < timeout_s]
    for region in regions:
        region.unseen_s += elapsed_s


def _assign_closest(
    regions: Sequence[Region], sightings: Sequence[Sighting]
) -> tuple[dict[int, list[Sighting]], list[Sighting]]:
    """Give each region, by its index, one sighting at most. Also return the sightings that are left."""
    pairs = [
        (region.track != sighting.track, math.dist(region.latest, sighting.xyxy), region_index, sighting_index)
        for region_index, region in enumerate(regions)
        for sighting_index, sighting in enumerate(sightings)
        if _may_continue(sighting, region)
    ]
    assigned: dict[int, list[Sighting]] = {}
    remaining = dict(enumerate(sightings))
    for *_, region_index, sighting_index in sorted(pairs):
        if region_index not in assigned and sighting_index in remaining:
            assigned[region_index] = [remaining.pop(sighting_index)]
    return assigned, list(remaining.values())


def _may_continue(sighting: Sighting, region: Region) -> bool:
    if sighting.label != region.label:
        return False
    if sighting.track and sighting.track == region.track:
        return True
    is_near = _contains_centre(region.extent, sighting.xyxy, _SWAY_MARGIN)
    return is_near or _contains_centre(sighting.xyxy, region.latest, 0)


def _is_part_of(sighting: Sighting, region: Region, closest: Sighting) -> bool:
    """Whether a further box lies on the region's `closest` one, as when the detector splits or nests one flame."""
    if sighting.label != region.label:
        return False
    footprint = closest.xyxy if region.still else _enclose([region.extent, closest.xyxy])
    boxes = np.array([sighting.xyxy, footprint, closest.xyxy])
    inside = shares_inside(boxes, boxes)
    return bool(max(inside[0, 1], inside[2, 0]) >= _MIN_FRACTION_INSIDE)


def _contains_centre(outer: Box, inner: Box, margin: float) -> bool:
    x = (inner[0] + inner[2]) / 2
    y = (inner[1] + inner[3]) / 2
    return outer[0] - margin <= x <= outer[2] + margin and outer[1] - margin <= y <= outer[3] + margin


def _enclose(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return [min(lefts), min(tops), max(rights), max(bottoms)]


def _measure_area(xyxy: Box) -> float:
    return (xyxy[2] - xyxy[0] + _AREA_PADDING) * (xyxy[3] - xyxy[1] + _AREA_PADDING)
