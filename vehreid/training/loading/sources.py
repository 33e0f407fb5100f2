"""Where a batch's inputs come from: decoded pixels, or a frozen trunk's maps of them."""

from collections.abc import Callable
from contextvars import copy_context
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vehreid.console import track
from vehreid.data import images
from vehreid.data.digests import file_digests, looking_once, require_unchanged
from vehreid.data.sampling import Rows
from vehreid.fingerprint import code_digests, digest, incidental
from vehreid.models.embedder import to_images
from vehreid.training.loading.row_cache import CHUNK, CachedRows, cached_rows, chunks_of_rank

Flags = NDArray[np.bool_]

MAPS_SHARE_OF_GPU = 0.25  # of its free memory


class Source(Protocol):
    def fetch(self, rows: Rows, mirrored: Flags) -> NDArray[Any]:
        """On the host, ahead of the step."""

    def prepare(self, fetched: Tensor, mirrored: Tensor) -> Tensor:
        """On the device: (B, C, H, W), channels-last."""


def pixel_file(paths: NDArray[np.str_], size: tuple[int, int], cache_dir: Path) -> Path:
    contents = file_digests(paths, cache_dir).tobytes().decode()
    key = digest(contents, size, code_digests(images.decode_all))
    return cache_dir / "arrays" / f"pixels-{key}.bin"


class Pixels:
    """Every image is decoded here at least once, so a corrupt one is named before training."""

    @incidental
    def __init__(self, paths: NDArray[np.str_], size: tuple[int, int], cache_dir: Path) -> None:
        self.paths, self.size = paths, size
        with looking_once():
            file = pixel_file(paths, size, cache_dir)
            self._first_look = copy_context()  # for the threads that load batches
        self.key = file.stem
        self.cache = cached_rows(file, (len(paths), *size, 3), np.uint8, self._decode, "images")
        if self.cache is None:
            for chunk in track(chunks_of_rank(len(paths)), "Checking images"):
                self._decode(chunk)

    def fetch(self, rows: Rows, mirrored: Flags | None = None) -> NDArray[np.uint8]:
        return self._decode(rows) if self.cache is None else self.cache[rows]

    def prepare(self, fetched: Tensor, mirrored: Tensor) -> Tensor:
        return to_images(torch.where(mirrored[:, None, None, None], fetched.flip(2), fetched))

    def _decode(self, rows: Rows) -> NDArray[np.uint8]:
        pixels = images.decode_all(self.paths[rows].tolist(), self.size)
        self._require_unchanged(rows)
        return pixels

    @incidental
    def _require_unchanged(self, rows: Rows) -> None:
        """Or the pixels of an edited image would be cached, and trained on, under its old key."""
        self._first_look.copy().run(require_unchanged, self.paths[rows], None)


class Maps:
    """The maps of each image and of its mirror image, which are not each other's mirror images."""

    def __init__(
        self,
        pixels: Pixels,
        trunk: Callable[[Tensor], Tensor],
        shape: tuple[int, ...],
        device: torch.device,
        file: Path,
    ) -> None:
        self.pixels, self.trunk, self.device = pixels, trunk, device
        channels, height, width = shape
        cache_shape = (len(pixels.paths), 2, height, width, channels)
        self.cache = cached_rows(file, cache_shape, np.float16, self._both_ways, "maps")
        self.on_device = None if self.cache is None else _copy_if_it_fits(self.cache, device)

    def fetch(self, rows: Rows, mirrored: Flags) -> NDArray[Any]:
        if self.on_device is not None:
            return rows
        return self.pixels.fetch(rows) if self.cache is None else self.cache[rows, mirrored * 1]

    def prepare(self, fetched: Tensor, mirrored: Tensor) -> Tensor:
        if self.on_device is not None:
            fetched = self.on_device[fetched, mirrored.long()]
        elif self.cache is None:
            fetched = self._compute(self.pixels.prepare(fetched, mirrored))
        return fetched.permute(0, 3, 1, 2).float()

    @torch.no_grad()
    def _compute(self, batch: Tensor) -> Tensor:
        return self.trunk(batch).permute(0, 2, 3, 1).half()

    def _both_ways(self, rows: Rows) -> NDArray[np.float16]:
        batch = to_images(torch.from_numpy(self.pixels.fetch(rows)).to(self.device))
        return (
            torch.stack([self._compute(batch), self._compute(batch.flip(3))], dim=1).cpu().numpy()
        )


def room_for_maps(device: torch.device) -> float:
    """In bytes. A CPU has none, for it reads the memory map in place."""
    return MAPS_SHARE_OF_GPU * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0


def _copy_if_it_fits(maps: CachedRows, device: torch.device) -> Tensor | None:
    if maps.nbytes > room_for_maps(device):
        return None
    copy = torch.empty(maps.shape, dtype=torch.float16, device=device)
    for start in range(0, len(maps), CHUNK):
        copy[start : start + CHUNK] = torch.tensor(maps[start : start + CHUNK])
    return copy
