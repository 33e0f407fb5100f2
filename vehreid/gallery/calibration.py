"""Which distance means "same vehicle", for a bound on the rate of false matches per search.

A search is a false match if its vehicle is absent and yet some image lies within the threshold.
Every vehicle in the gallery is one more chance of that, so the threshold falls as it grows.
"""

from bisect import bisect_left

from pydantic import Field, NonNegativeFloat, PositiveInt

from vehreid.config import Config

CONFIDENCE = 0.95


class Calibration(Config):
    false_match_rate: float = Field(gt=0, lt=1)
    confidence: float | None = None  # none in format 1, whose rate held only on average
    # (largest gallery, threshold), by size. A match is nearer than the threshold.
    thresholds: tuple[tuple[PositiveInt, NonNegativeFloat], ...] = Field(min_length=1)

    @property
    def largest_gallery(self) -> int:
        """Beyond this many images, the calibration had too few vehicles to vouch for its rate."""
        return self.thresholds[-1][0]

    def threshold(self, gallery_size: int) -> float:
        size = min(gallery_size, self.largest_gallery)
        return self.thresholds[bisect_left(self.thresholds, size, key=lambda row: row[0])][1]

    def bound(self, gallery_size: int) -> float | None:
        """The rate that it does vouch for at this size."""
        if self.confidence is None:
            return None
        return min(1, self.false_match_rate * max(1, gallery_size / self.largest_gallery))
