"""Writing Lightning's checkpoints, and telling a whole one from a damaged one."""

import io
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.plugins.io import TorchCheckpointIO
from xxhash import xxh3_128_hexdigest

from vehreid import files
from vehreid.fingerprint import incidental

_CHECKSUM_BYTES = 32


@incidental
class AtomicCheckpoints(TorchCheckpointIO):
    """Lightning's own way moves the file between file systems, which a crash can cut short."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        # The file is a zip archive, which ends in the length of a comment. The checksum is that.
        buffer.seek(-2, io.SEEK_END)
        buffer.write(_CHECKSUM_BYTES.to_bytes(2, "little"))
        buffer.write(xxh3_128_hexdigest(buffer.getbuffer()).encode())
        files.write(Path(path), buffer.getbuffer())


def is_intact(checkpoint: Path) -> bool:
    try:
        content = memoryview(checkpoint.read_bytes())
    except FileNotFoundError:
        return False
    return xxh3_128_hexdigest(content[:-_CHECKSUM_BYTES]).encode() == content[-_CHECKSUM_BYTES:]
