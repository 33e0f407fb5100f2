"""What a model file's header says of a network that another program trained."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, PositiveFloat, model_validator

from vehreid.models.architecture import Architecture

IMPORTED = "imported"


def _for_each_channel(value: Any) -> Any:
    values = np.ravel(value).tolist()
    if len(values) not in (1, 3):
        raise ValueError("give one number, or one for each of the three channels")
    return values * 3 if len(values) == 1 else values


class ImportedArchitecture(Architecture):
    """The network gets (pixels - mean) / std, where the pixels run from 0 to `scale`."""

    name: str = IMPORTED
    scale: Literal[1, 255]
    # In the network's own order of channels.
    mean: Annotated[tuple[float, ...], BeforeValidator(_for_each_channel)]
    std: Annotated[tuple[PositiveFloat, ...], BeforeValidator(_for_each_channel)]
    bgr: bool

    @model_validator(mode="after")
    def _is_on_one_scale(self) -> Self:
        if self.scale == 1 and max(*self.mean, *self.std) > 1:
            raise ValueError(
                "this mean and std are for pixels from 0 to 255, so give a scale of 255"
            )
        if self.scale == 255 and any(0 < mean < 1 for mean in self.mean):
            raise ValueError("this mean is for pixels from 0 to 1, so give a scale of 1")
        return self
