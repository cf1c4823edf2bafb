"""Names for the arrays that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Pixels = NDArray[np.uint8]
"""Height x width x 3, RGB."""

type Floats = NDArray[np.floating[Any]]
type Integers = NDArray[np.int64]
