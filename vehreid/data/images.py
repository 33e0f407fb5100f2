"""Finding image files, and turning them into RGB arrays of one size."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from vehreid.errors import InputError

ImageSource = str | os.PathLike[str] | Image.Image | NDArray[np.uint8]

MAX_PIXELS = 80_000_000

# HEIC needs a Pillow plugin, but a message about such a photo is better than skipping it.
_SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".heic"),
    *(".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm"),
}
_SYSTEM_PREFIXES = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")
_IMAGES_PER_TASK = 32


def find_images(folder: str | os.PathLike[str]) -> list[Path]:
    """The images in a folder and below it, sorted, without hidden and system files."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder")
    found: list[str] = []
    for parent, folders, files in os.walk(folder, onerror=_refuse_folder, followlinks=True):
        here = Path(parent).resolve()
        folders[:] = [
            name
            for name in folders
            if not name.startswith(_SYSTEM_PREFIXES)
            and not here.is_relative_to((here / name).resolve())  # a link back up never ends
        ]
        found += [f"{parent}/{name}" for name in files if _is_image_name(name)]
    return [Path(path) for path in sorted(found)]


def decode(image: ImageSource, size: tuple[int, int]) -> NDArray[np.uint8]:
    """An upright (height, width, 3) RGB array, for a `size` of (height, width)."""
    if isinstance(image, np.ndarray):
        image = _from_array(image)
    if not isinstance(image, str | os.PathLike | Image.Image):
        raise InputError(f"expected a path, a PIL image or an array, not {type(image).__name__}")
    name = (getattr(image, "filename", "") or "image") if isinstance(image, Image.Image) else image
    try:
        if isinstance(image, Image.Image):
            return _pixels(image, size)
        with Image.open(image) as opened:
            return _pixels(opened, size)
    except FileNotFoundError:
        raise InputError(f"{name}: no such file") from None
    except UnidentifiedImageError:
        raise InputError(f"{name}: corrupt, or not in a known image format") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"{name}: larger than the limit of {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # Pillow's decoders report damage with many exception types
        raise InputError(f"{name}: cannot be decoded: {error}") from error


def decode_all(images: Sequence[ImageSource], size: tuple[int, int]) -> NDArray[np.uint8]:
    """Decode images in parallel into one (n, height, width, 3) array."""
    pixels = np.empty((len(images), *size, 3), dtype=np.uint8)
    rows = range(len(images))
    # An open PIL image loads lazily and may be listed twice, so no two threads may touch it.
    files = [row for row in rows if isinstance(images[row], str | os.PathLike)]

    def fill(some_rows: Sequence[int]) -> None:
        for row in some_rows:
            pixels[row] = decode(images[row], size)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        starts = range(0, len(files), _IMAGES_PER_TASK)
        tasks = [files[start : start + _IMAGES_PER_TASK] for start in starts]
        list(pool.map(fill, [*tasks, sorted(set(rows) - set(files))]))
    return pixels


def _pixels(image: Image.Image, size: tuple[int, int]) -> NDArray[np.uint8]:
    if image.width * image.height > MAX_PIXELS:  # known from the header, before any decoding
        raise Image.DecompressionBombError
    height, width = size
    upright = _to_rgb(ImageOps.exif_transpose(image))
    return np.array(upright.resize((width, height), Image.Resampling.BILINEAR))


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F":
        raise ValueError("floating-point pixels have no known range; save it with 8 or 16 bits")
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip instead of scaling
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:  # the colour under a transparent pixel is arbitrary
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(array: NDArray[np.uint8]) -> Image.Image:
    known_shape = array.ndim >= 2 and array.shape[2:] in ((), (1,), (3,), (4,))
    if array.dtype != np.uint8 or not known_shape or array.size == 0:
        raise InputError(
            "an image array must be uint8, of shape (height, width) or (height, width, channels) "
            f"with 1, 3 or 4 channels, not {array.dtype} of shape {array.shape}"
        )
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def _is_image_name(name: str) -> bool:
    return not name.startswith(_SYSTEM_PREFIXES) and name[name.rfind(".") :].lower() in _SUFFIXES


def _refuse_folder(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}")
