"""The built-in datasets: 3D vehicles that drive past the cameras of a small town."""

from vehreid.data.synthetic.dataset import (
    SyntheticConfig,
    default_config,
    face_mask,
    read_rendered,
    render_dataset,
)
from vehreid.data.synthetic.mesh import BACKGROUND, FRONT, REAR, SIDE, TOP
from vehreid.data.synthetic.worlds import WORLDS

__all__ = [
    "BACKGROUND",
    "FRONT",
    "REAR",
    "SIDE",
    "TOP",
    "WORLDS",
    "SyntheticConfig",
    "default_config",
    "face_mask",
    "read_rendered",
    "render_dataset",
]
