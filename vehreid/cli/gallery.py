"""Commands that build and search a gallery."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vehreid.cli.dataset_options import DatasetOptions, with_dataset_options
from vehreid.cli.options import AsJson, Device, Trust, print_json
from vehreid.errors import InputError

Folder = Annotated[Path, Argument(metavar="GALLERY", help="The gallery's folder.")]
Images = Annotated[list[Path], Argument(metavar="IMAGES...", help="Files or folders.")]


def index(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model.safetensors, or its export.")],
    images: Annotated[
        list[Path],
        Argument(
            metavar="IMAGES...",
            help="Files, folders, or CSV tables of path, camera, track and time.",
        ),
    ],
    gallery: Annotated[Path, Option(help="The gallery's folder, which is made if need be.")],
    index_type: Annotated[
        str | None, Option(help="For FAISS, such as HNSW32 or IVF1024,SQ8. At first Flat: exact.")
    ] = None,
    device: Device = None,
    trust: Trust = None,
    as_json: AsJson = False,
) -> None:
    """Add images to a gallery. Only the new and the changed are embedded."""
    from vehreid.gallery.gallery import Gallery
    from vehreid.gallery.text import print_indexed, warn_unreadable

    opened = Gallery(gallery, model, index_type, device, trust or ())
    indexed = opened.add(images)
    warn_unreadable(indexed.unreadable.values())
    (print_json if as_json else print_indexed)(asdict(indexed) | {"images": len(opened)})
    if not (indexed.added or indexed.changed or indexed.moved or indexed.skipped):
        raise InputError("No readable image was given.")


def search(
    gallery: Folder,
    images: Images,
    top: Annotated[int, Option(min=1, help="The most matches for each image.")] = 10,
    threshold: Annotated[
        float | None, Option(help="A distance, in place of the calibrated one. inf is none.")
    ] = None,
    effort: Annotated[int, Option(min=1, help="An IVF index's nprobe, or HNSW's efSearch.")] = 64,
    picture: Annotated[Path | None, Option(help="Draw the matches in this PNG or JPEG.")] = None,
    camera: Annotated[list[str] | None, Option(help="Only this camera. Repeatable.")] = None,
    after: Annotated[str | None, Option(metavar="TIME", help="Only at or after this.")] = None,
    before: Annotated[str | None, Option(metavar="TIME", help="Only at or before this.")] = None,
    together: Annotated[
        bool, Option("--together", help="The images show one vehicle, and make one query.")
    ] = False,
    query_camera: Annotated[
        str | None,
        Option(metavar="NAME", help="The camera that took the images. Evens out the cameras."),
    ] = None,
    device: Device = None,
    trust: Trust = None,
    as_json: AsJson = False,
) -> None:
    """Find each image's vehicle in a gallery. Once calibrated, it can answer "no match"."""
    from vehreid.gallery.gallery import Gallery
    from vehreid.gallery.picture import require_picture_path, write_picture
    from vehreid.gallery.text import for_json, print_results, warn_unreadable

    if picture:
        require_picture_path(picture)
    results = Gallery(gallery, device=device, trust=trust or ()).search(
        images,
        top,
        threshold,
        effort,
        camera=camera,
        after=after,
        before=before,
        together=together,
        query_camera=query_camera,
    )
    warn_unreadable(result.error for result in results if result.error)
    if as_json:
        print_json([for_json(result) for result in results])
    else:
        print_results(results)
    if all(result.error for result in results):
        raise InputError("No readable image was given.")
    if picture:
        write_picture(picture, results)


def remove(
    gallery: Folder,
    # Text, since an empty argument as a Path would be the whole working directory.
    images: Annotated[
        list[str] | None, Argument(metavar="IMAGES...", help="Files or folders.")
    ] = None,
    missing: Annotated[bool, Option("--missing", help="All whose files are deleted.")] = False,
    force: Annotated[
        bool, Option("--force", help="With --missing, also those whose whole folder is gone.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Take images out of a gallery. Their files are left alone."""
    from vehreid.gallery.gallery import Gallery

    if not images and not missing:
        raise InputError("Say what to remove: images, folders or --missing.")
    opened = Gallery(gallery)
    counts = {"removed": opened.remove(images or [], missing, force), "images": len(opened)}
    if as_json:
        print_json(counts)
    else:
        print("{removed:,} removed. The gallery holds {images:,}.".format(**counts))
    if images and not counts["removed"]:
        raise InputError("Nothing was removed, as the gallery holds none of these images.")


def repair(
    gallery: Folder, device: Device = None, trust: Trust = None, as_json: AsJson = False
) -> None:
    """Check every image of a gallery, keep what is intact and embed the damaged ones again."""
    from vehreid.gallery.gallery import Gallery
    from vehreid.gallery.text import print_repaired

    repaired = Gallery.repair(gallery, device, trust or ())
    images = len(Gallery(gallery))
    if as_json:
        print_json(asdict(repaired) | {"images": images})
    else:
        print_repaired(repaired, images)
    if lost := len(repaired.lost) + repaired.nameless:
        raise InputError(
            f"{lost:,} image(s) could not be saved. "
            "Run `vehreid index` on your images again, which adds only those."
        )


@with_dataset_options
def calibrate(
    gallery: Folder,
    source: DatasetOptions,
    false_match_rate: Annotated[
        float, Option(help="The share of searches for an absent vehicle that may find a match.")
    ] = 0.05,
    confidence: Annotated[float, Option(help="How sure it must be that the rate holds.")] = 0.95,
    images_per_vehicle: Annotated[
        int, Option(min=1, help="How many the gallery holds of each vehicle, on average.")
    ] = 1,
    val_fraction: Annotated[
        float, Option(min=0, max=1, help="dataset.val_fraction, only if training held them out.")
    ] = 0,
    device: Device = None,
    trust: Trust = None,
    as_json: AsJson = False,
) -> None:
    """Learn from a dataset's held-out vehicles when a search should answer "no match"."""
    from vehreid.data.readers import hold_out
    from vehreid.gallery.gallery import Gallery
    from vehreid.gallery.text import print_calibration

    if not (source.root or source.dataset):  # the built-in data would not suit real traffic
        raise InputError("Say which labelled images to calibrate on, with --root or --dataset.")
    opened = Gallery(gallery, device=device, trust=trust or ())
    dataset = hold_out(source.open(), val_fraction, source.seed)
    reached = opened.calibrate(dataset, false_match_rate, confidence, images_per_vehicle)
    assert opened.calibration
    result = {
        "false_match_rate": false_match_rate,
        "confidence": confidence,
        "images": len(opened),
        "threshold": opened.threshold(),
        "largest_gallery": opened.calibration.largest_gallery,
        "reached": asdict(reached),
    }
    (print_json if as_json else print_calibration)(result)
