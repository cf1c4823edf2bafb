"""The three ships, and what befalls each. Only their sensors and their link are simulated."""

import threading
from pathlib import Path
from typing import Any, NamedTuple

from keelwatch.demo.gear import HOST, Gear, Neighbour, Passage
from keelwatch.demo.scenery import BOW, BowView, DeckView
from keelwatch.simulate.hold_files import HoldFiles, write_hold
from keelwatch.simulate.lookout import Ship

STRANGER_S, FIRE_S, LINK_DOWN_S, LINK_UP_S = 6, 20, 14, 50
_QUICK_READINGS, _QUICK_S, _USUAL_S = 14, 2.5, 300
_TIMES = {"heartbeat_s": 60, "steady_s": 6}
_LINK = {"contact_every_s": 2, "situation_every_s": 3, "glimpse_every_s": 5, "kbit_s": 8000}
"""All quicker than at sea, so that the story takes a minute."""
_ESCORT = Neighbour(999000001, "SIM TRADER", -13, 640)
_TRAFFIC = (Neighbour(999000002, "SIM FERRY", 128, 2100), Neighbour(999000003, "SIM TANKER", 236, 1750))


class Fleet(NamedTuple):
    site_files: dict[str, dict[str, Any]]
    hold: HoldFiles


def fit_out(folder: Path, gear: Gear, shore_port: int) -> Fleet:
    hazy, clear, hold = DeckView(420, seed=3), DeckView(30_000, seed=8), write_hold(folder / "castor" / "hold")
    bow = BowView([Ship(_ESCORT.range_m, _ESCORT.relative_deg, 170), Ship(520, 13, 150)])
    urls = gear.cameras(
        {
            "burning": lambda time_s: hazy.jpeg(time_s, time_s - FIRE_S),
            "bow": lambda time_s: bow.jpeg(time_s, 1 + (time_s > STRANGER_S)),
            "calm": clear.jpeg,
        }
    )
    calm = {"url": urls["calm"], "fps": 0.5}
    lookout = {"url": urls["bow"], "role": "lookout", "far": False, "mounting": BOW.model_dump()}
    bay = {name: str(getattr(hold, name).resolve()) for name in ("layout", "stowage", "readings")}

    def site(name: str, passage: Passage, shore: str = f"{HOST}:{shore_port}", **sensors: object) -> dict[str, Any]:
        navigation = {"sources": [{"tcp": gear.receiver(passage)}], "ais_listen_s": 3}
        uplink = {"shore": shore, "token_file": "invitation"} | _LINK
        return {"name": name, **sensors, "navigation": navigation, "uplink": uplink, "analysis": _TIMES}

    failing = gear.link(shore_port, lambda time_s: LINK_DOWN_S < time_s < LINK_UP_S)
    files = {
        "aurora": site(
            "Aurora", Passage(49.55, -4.6, 72, 16.4, _TRAFFIC), cameras={"deck": {"url": urls["burning"], "fps": 4}}
        ),
        "borealis": site(
            "Borealis", Passage(54.1, 4.4, 48, 14.1, (_ESCORT, *_TRAFFIC)), cameras={"bow": lookout, "deck": calm}
        ),
        "castor": site(
            "Castor", Passage(45.7, -8.1, 208, 18.2), failing, cameras={"deck": calm}, holds={"bay-22": bay}
        ),
    }
    return Fleet(files, hold)


def play_hold(hold: HoldFiles, stopping: threading.Event) -> None:
    """The first hour of readings comes in half a minute, while the link is down."""
    for number, _ in enumerate(hold.play(snapshots=10**6)):
        if stopping.wait(LINK_DOWN_S / 4 if number < 4 else _QUICK_S if number < _QUICK_READINGS else _USUAL_S):
            return
