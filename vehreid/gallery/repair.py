"""Mending a damaged gallery, and saying what could not be saved."""

from functools import cache
from pathlib import Path

from vehreid.gallery import approximate
from vehreid.gallery.disk import is_intact
from vehreid.gallery.entries import Names
from vehreid.gallery.model_copy import open_copy
from vehreid.gallery.moving import Locator
from vehreid.gallery.rewriting import Repaired, rewrite
from vehreid.gallery.store import GalleryStore, database_in
from vehreid.gallery.tables import Settings, Vectors
from vehreid.inference.model import Trust


def repair(folder: Path, device: str | None, trust: Trust) -> Repaired:
    model = cache(lambda digest: open_copy(folder, digest, device, trust))

    def embed(settings: Settings, names: Names) -> Vectors | None:
        entry = Locator(settings.home, folder).best(names)
        return model(settings.model).embed(entry.path) if is_intact(entry) else None

    repaired = rewrite(database_in(folder), embed)
    if (folder / approximate.FILE).exists():
        approximate.read_or_rebuild(GalleryStore(folder))
    return repaired
