"""Decides whether a vessel is within `guard_m`, and whether the camera can measure that range at all."""

import math
from dataclasses import dataclass

from keelwatch.core.messages_pb2 import Frame, Sighting
from keelwatch.core.settings import Mounting
from keelwatch.dri.ranging import Lens, bounds_m, compute_depression, is_useful_range

UNRANGED = "unranged"
_FAULT_AFTER_S = 20
_INITIAL_UNRANGED_S = 15
"""A new run that cannot range is a fault within seconds, before the previous run's fault could clear."""
_MAX_COUNTED_STEP_S = 2


def is_within_guard(sighting: Sighting, guard_m: float | None) -> bool:
    """Return whether the measured range, or without one the farthest possible range, is within `guard_m`."""
    if not guard_m:
        return False
    if sighting.HasField("range_m"):
        return sighting.range_m <= guard_m
    return sighting.HasField("farthest_m") and sighting.farthest_m <= guard_m


def find_guard_problem(mounting: Mounting, guard_m: float, frame: Frame) -> str:
    """Return why a vessel at `guard_m` would not be flagged in `frame`, or an empty string."""
    lens = Lens(mounting, frame)
    depression = compute_depression(guard_m, mounting.height_m)
    if depression > math.radians(mounting.tilt_deg) + lens.half_vertical_fov:
        return f"a waterline at guard_m={guard_m:g} lies below the image; increase tilt_deg or guard_m"
    if is_useful_range(*bounds_m(depression, lens.min_error, mounting.height_m)):
        return ""
    if frame.HasField("horizon"):
        return f"guard_m={guard_m:g} is too far to measure from height_m={mounting.height_m:g} at this fov_deg"
    return f"guard_m={guard_m:g} cannot be measured without a horizon at sway_deg={mounting.sway_deg:g}"


@dataclass
class GuardMonitor:
    """Counts time up while the guard range cannot be measured and down while it can. The fault ends at zero."""

    unranged_s: float = _INITIAL_UNRANGED_S
    time_s: float | None = None
    faulty: bool = False

    def update_fault(self, time_s: float, *, ranged: bool) -> bool:
        """Add a frame at `time_s`, and return whether the guard is at fault."""
        elapsed_s = 0 if self.time_s is None else min(time_s - self.time_s, _MAX_COUNTED_STEP_S)
        self.time_s = time_s
        if ranged:
            self.unranged_s = max(self.unranged_s - elapsed_s, 0)
            self.faulty = self.faulty and self.unranged_s > 0
        else:
            self.unranged_s = min(self.unranged_s + elapsed_s, _FAULT_AFTER_S)
            self.faulty = self.faulty or self.unranged_s >= _FAULT_AFTER_S
        return self.faulty
