from functools import cache

from keelwatch.simulate.seascape import Seascape, Voyage
from stack.cameras import Footage

PASSWORDS = {"hash": "sec#ret", "at": "sec@ret/?", "percent": "sec%23ret"}
QUICK = {"timeout_s": 2, "offline_s": 2}


@cache
def footage(codec="h264", size_wh=(640, 360), seconds=4, fire_at_s=None, ship=True):
    voyage = Voyage(size_wh, seconds=seconds, fps=10, fire_at_s=fire_at_s, ship=ship, haze=0.1)
    if ship:  # she crosses the picture in a minute, however short the footage
        scene = Seascape(Voyage(**vars(voyage) | {"seconds": 60}))
        return Footage((scene.frame(n / 10) for n in range(seconds * 10)), 10, codec)
    return Footage(Seascape(voyage).frames(), 10, codec)
