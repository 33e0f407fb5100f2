"""Finding image files, and turning them into RGB arrays of one size."""

import os
import re
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from vehreid.data.boxes import split_box
from vehreid.errors import InputError

ImageSource = str | os.PathLike[str] | Image.Image | NDArray[np.uint8]

MAX_PIXELS = 80_000_000

# HEIC needs a Pillow plugin, but a message about such a photo is better than skipping it.
_SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif"),
    *(".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm"),
}
_SYSTEM_PREFIXES = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")
_HEIC_START = re.compile(rb"....ftyp(he[iv][cxms]|mif1|msf1)", re.DOTALL)
_IMAGES_PER_TASK = 32


def find_images(folder: str | os.PathLike[str]) -> list[Path]:
    """The images in a folder and below it, sorted, without hidden and system files.

    Links are followed, but each folder is listed once, by the way that has the fewest links.
    """
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder")
    found: list[str] = []
    listed: set[Path] = set()
    starts = deque([Path(folder)])
    while starts:
        for parent, folders, files in os.walk(starts.popleft(), onerror=_refuse_folder):
            if (here := Path(parent).resolve()) in listed:
                folders.clear()
                continue
            listed.add(here)
            folders[:] = sorted(name for name in folders if not is_system_name(name))
            links = (link for name in folders if (link := Path(parent, name)).is_symlink())
            # A link upwards would lead out to all that lies beside the folder.
            starts += (link for link in links if not here.is_relative_to(link.resolve()))
            found += [f"{parent}/{name}" for name in files if is_image_name(name)]
    return [Path(path) for path in sorted(found)]


def is_image_name(name: str) -> bool:
    return not is_system_name(name) and name[name.rfind(".") :].lower() in _SUFFIXES


def is_system_name(name: str) -> bool:
    return name.startswith(_SYSTEM_PREFIXES)


def decode(image: ImageSource, size: tuple[int, int]) -> NDArray[np.uint8]:
    """An upright (height, width, 3) RGB array, for a `size` of (height, width)."""
    height, width = size
    return np.array(upright(image).resize((width, height), Image.Resampling.BILINEAR))


def upright(image: ImageSource) -> Image.Image:
    """The picture in RGB at its own size, or the box in it that its path names."""
    if isinstance(image, np.ndarray):
        image = _from_array(image)
    if not isinstance(image, str | os.PathLike | Image.Image):
        raise InputError(f"expected a path, a PIL image or an array, not {type(image).__name__}")
    name = (getattr(image, "filename", "") or "image") if isinstance(image, Image.Image) else image
    file, box = split_box(os.fspath(name))
    try:
        if isinstance(image, Image.Image):
            return _upright(image)
        with Image.open(file) as opened:
            picture = _upright(opened)
    except FileNotFoundError:
        raise InputError(f"{name}: no such file") from None
    except UnidentifiedImageError:
        raise InputError(f"{name}: {_why_unidentified(Path(file))}") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"{name}: larger than the limit of {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # Pillow's decoders report damage with many exception types
        raise InputError(f"{name}: cannot be decoded: {error}") from error
    if box is None:
        return picture
    left, top, width, height = box.within(*picture.size)
    if not (width and height):
        size = f"{picture.width} x {picture.height}"
        raise InputError(f"{name}: the box holds none of the picture, which is {size} pixels")
    return picture.crop((left, top, left + width, top + height))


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


def _upright(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:  # known from the header, before any decoding
        raise Image.DecompressionBombError
    return _to_rgb(ImageOps.exif_transpose(image))


def _why_unidentified(file: Path) -> str:
    with file.open("rb") as opened:  # phones also save HEIC under the name .jpg
        if _HEIC_START.match(opened.read(12)):
            return "a HEIC photo, which cannot be read. Convert it to JPEG or PNG"
    return "corrupt, or not in a known image format"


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


def _refuse_folder(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}")
