"""What a model file says about itself, in safetensors and in ONNX alike."""

import json
from pathlib import Path
from typing import Literal

from vehreid.config import Config, parse
from vehreid.errors import InputError
from vehreid.inference.trained_on import NOTHING, TrainedOn
from vehreid.models.catalogue import ArchitectureInFile

FORMAT_VERSION = 3  # earlier ones lack some settings, and read with their defaults
METADATA_KEY = "vehreid"


class Preprocessing(Config):
    """How an image becomes the network's input. Normalisation is part of the network."""

    channels: Literal["rgb"] = "rgb"
    resize: Literal["bilinear_antialiased"] = "bilinear_antialiased"  # to the model's image_size
    scale: Literal["0_to_1"] = "0_to_1"


class Header(Config):
    format_version: int = FORMAT_VERSION
    kind: str
    model: ArchitectureInFile
    preprocessing: Preprocessing = Preprocessing()
    distance: Literal["euclidean"] = "euclidean"
    trained_on: TrainedOn = NOTHING
    digest: str = ""  # of the above and the weights: the model's identity, which an export keeps

    def to_json(self) -> str:
        # Where the pretrained weights lay is the trainer's business, and no use to anyone else.
        return self.model_dump_json(exclude={"model": {"backbone": {"file", "checkpointing"}}})


def parse_header(text: str, path: Path) -> Header:
    try:
        values = json.loads(text)
        if values["format_version"] > FORMAT_VERSION:
            raise InputError(f"its format, {values['format_version']}, needs a newer vehreid")
        return parse(Header, values)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = error if isinstance(error, InputError) else "it has no vehreid model header"
        raise refusal(path, cause) from None


def refusal(path: Path, cause: object) -> InputError:
    """The cause is cut short, since it may quote the file."""
    return InputError(f"{path} cannot be opened as a model: {cause!s:.500}")
