"""The built-in dataset: 3D vehicles that drive past the cameras of a small town."""

from vehreid.data.synthetic.dataset import SyntheticConfig, face_mask, read_rendered, render_dataset
from vehreid.data.synthetic.mesh import BACKGROUND, FRONT, REAR, SIDE, TOP

__all__ = [
    "BACKGROUND",
    "FRONT",
    "REAR",
    "SIDE",
    "TOP",
    "SyntheticConfig",
    "face_mask",
    "read_rendered",
    "render_dataset",
]
