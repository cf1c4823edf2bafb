"""How often a lamp that is closed as false alarms again in 12 simulated hours, and how soon a flame then does."""

import argparse
import tempfile
from pathlib import Path

from tests.incidents.look_alike import LAMP_XY, simulate_look_alike

_HOURS = 12.02
"""The first verdict is given within a minute."""
_FLAME_POSITIONS = {"on top": LAMP_XY, "beside": (LAMP_XY[0] + 16, LAMP_XY[1])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fps", type=float, default=2)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    for seed in range(options.seeds):
        name, flame_xy = list(_FLAME_POSITIONS.items())[seed % len(_FLAME_POSITIONS)]
        with tempfile.TemporaryDirectory() as directory:
            outcome = simulate_look_alike(Path(directory), _HOURS, options.fps, seed, flame_xy)
        print(
            f"seed {seed}: reopened {outcome.alarm_count - 1} times in {outcome.incident_count} incidents; "
            f"a flame {name} alarmed after {outcome.fire_alarm_delay_s} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
