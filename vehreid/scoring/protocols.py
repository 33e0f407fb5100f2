"""The protocols: which queries are ranked against which gallery, and what counts as a match."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from vehreid.errors import InputError
from vehreid.scoring.distances import Indices
from vehreid.scoring.labels import Labels, Truth
from vehreid.scoring.tracks import Tracks
from vehreid.viewpoints import UNKNOWN

Protocol = Literal["image_to_image", "image_to_track", "vehicleid", "camera_free"]
VEHICLEID_DRAWS = 10


@dataclass(frozen=True)
class Trial:
    """One ranking of queries against a gallery. The rows say which embeddings take part."""

    query: Labels
    gallery: Labels  # one row per track if there are `tracks`
    query_rows: Indices | None = None
    gallery_rows: Indices | None = None
    tracks: Tracks | None = None

    def count_unmatched(self) -> int:
        return int(np.count_nonzero(~Truth(self.query, self.gallery).has_match()))

    def require_a_match(self) -> None:
        if self.count_unmatched() < len(self.query):
            return
        cameraless = replace(self, query=without_cameras(self.query))
        if not len(self.gallery):
            cause = "the gallery is empty"
        elif not len(self.query):
            cause = "there are no queries"
            if self.query_rows is not None:
                cause += " left once one image of each vehicle is drawn as the gallery"
        elif not np.isin(self.query.vehicle, self.gallery.vehicle).any():
            cause = "no query's vehicle id is among the gallery's"
        elif cameraless.count_unmatched() < len(self.query):
            cause = (
                "each vehicle's gallery images come from the query's own camera, and those are "
                "ignored. Add images from another camera, or score without cameras (camera_free)"
            )
        else:
            cause = (
                "the gallery holds each query's vehicle only in the query's own image, its own "
                "track or nearly identical frames. Add images of another sighting of each vehicle"
            )
        raise InputError(f"No query has a possible match: {cause}.")


def plan_trials(protocol: str, query: Labels, gallery: Labels, seed: int = 0) -> list[Trial]:
    match protocol:
        case "image_to_image":
            return [Trial(query, gallery)]
        case "camera_free":
            return [Trial(without_cameras(query), gallery)]
        case "image_to_track":
            if (gallery.track == UNKNOWN).all():
                raise InputError("image_to_track needs track labels, and the gallery has none.")
            tracks = Tracks(gallery)
            return [Trial(query, tracks.labels(), tracks=tracks)]
        case "vehicleid":
            random = np.random.default_rng(seed)
            return [_draw_gallery(query, gallery, random) for _ in range(VEHICLEID_DRAWS)]
    raise InputError(f"Unknown protocol {protocol!r}. Use one of: {', '.join(get_args(Protocol))}.")


def without_cameras(labels: Labels) -> Labels:
    return replace(labels, camera=np.full(len(labels), UNKNOWN))


def _draw_gallery(query: Labels, gallery: Labels, random: np.random.Generator) -> Trial:
    """One random image of each vehicle is the gallery, and its other passages are queries."""
    shuffled = random.permutation(len(gallery))
    drawn = shuffled[np.unique(gallery.vehicle[shuffled], return_index=True)[1]]
    rest = np.flatnonzero(~np.isin(query.passage, gallery.passage[drawn]))
    return Trial(query[rest], gallery[drawn], rest, drawn)
