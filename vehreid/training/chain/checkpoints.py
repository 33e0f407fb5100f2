"""Writing Lightning's checkpoints."""

import io
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.plugins.io import TorchCheckpointIO

from vehreid import files
from vehreid.fingerprint import incidental


@incidental
class AtomicCheckpoints(TorchCheckpointIO):
    """Lightning's own way moves the file between file systems, which a crash can cut short."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        files.write(Path(path), buffer.getbuffer())
