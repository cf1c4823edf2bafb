"""A snapshot camera whose images the brightness model takes for a fire, or for none, on demand."""

import numpy as np

from keelwatch.core.picture import encoded
from tests.watch.camera_support import SnapshotCamera

_DARK_LEVELS = (0, 40)
_BRIGHT_LEVELS = (195, 240)


class FireCamera(SnapshotCamera):
    def __init__(self):
        self.is_burning = False
        self._random = np.random.default_rng(0)
        super().__init__(lambda *_: self.render_image())

    def render_image(self):
        """Random blocks, so that it counts as neither frozen nor covered."""
        levels = _BRIGHT_LEVELS if self.is_burning else _DARK_LEVELS
        blocks = self._random.integers(*levels, (8, 8, 1), np.uint8)
        return encoded(np.kron(blocks, np.ones((8, 8, 3), np.uint8)), ".jpg")
