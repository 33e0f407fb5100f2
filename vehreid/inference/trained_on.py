"""What a model file remembers of its training images: enough to know them again, and no more."""

import base64
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field, model_validator

from vehreid.config import Config, optional
from vehreid.data.picture_hashes import HASH_BYTES, Hashes


def pack(hashes: Hashes) -> str:
    """Sorted and without repeats, so that nothing tells which images belong together."""
    ordered = np.sort(hashes)  # np.unique takes ten times as long
    distinct = np.delete(ordered, np.flatnonzero(np.diff(ordered) == 0))
    octets = distinct.astype(">u8").view(np.uint8).reshape(-1, 8)
    return base64.b64encode(octets[:, -HASH_BYTES:].tobytes()).decode()


def unpack(text: str) -> Hashes:
    return _from_octets(base64.b64decode(text, validate=True))


def shortened(digests: ArrayLike) -> Hashes:
    """The first bytes of hexadecimal digests."""
    digits = np.asarray(digests, dtype=f"S{2 * HASH_BYTES}").tobytes().decode()
    return _from_octets(bytes.fromhex(digits))


def _from_octets(octets: bytes) -> Hashes:
    rows = np.frombuffer(octets, dtype=np.uint8).reshape(-1, HASH_BYTES)
    return np.pad(rows, [(0, 0), (8 - HASH_BYTES, 0)]).view(">u8").ravel().astype(np.uint64)


def _unpackable(text: str) -> str:
    unpack(text)
    return text


Packed = Annotated[str, AfterValidator(_unpackable), Field(repr=False)]


class TrainedOn(Config):
    files: Packed = ""  # hashes of the images' bytes
    pictures: Packed = ""  # hashes of their pixels
    # The share of the images that the second kind of hash takes for another vehicle's.
    lookalike_rate: float = Field(default=0, ge=0, le=1)
    labelled: "TrainedOn | None" = optional(None)  # those whose ids were read, unless all were

    @property
    def with_labels(self) -> "TrainedOn":
        return self.labelled or self

    @model_validator(mode="before")
    @classmethod
    def _from_sample(cls, value: Any) -> Any:
        """Formats 1 and 2 list the digests of a sample of the files."""
        is_sample = isinstance(value, list | tuple)
        return {"files": pack(shortened(list(map(str, value))))} if is_sample else value


NOTHING = TrainedOn()
