"""The five viewpoints, and which faces of a vehicle each one shows."""

from typing import Final

import numpy as np

UNKNOWN = -1

# In order round the vehicle, so that neighbouring views have neighbouring numbers.
VIEWPOINTS: Final = ("front", "front_side", "side", "rear_side", "rear")
FACES = ("front", "side", "rear")

# (viewpoint, face)
FACES_SHOWN = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1]], dtype=bool)
# (viewpoint, viewpoint, face): VAMI's three-bit overlap code
FACES_SHARED = FACES_SHOWN[:, None] & FACES_SHOWN[None, :]
