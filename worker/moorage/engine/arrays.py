"""Names for the arrays that steps exchange."""

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Vector = NDArray[np.float64]
Positions = NDArray[np.intp]
