"""The headline figures of the two papers and of fast-reid's model zoo, as fractions."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Benchmark(NamedTuple):
    dataset: str  # as in dataset.name
    title: str
    gallery_sizes: tuple[int, ...]  # in images, or in tracks


class Published(NamedTuple):
    method: str
    benchmark: Benchmark
    protocol: str
    scores: dict[str, float]

    def shares_test_with(self, metrics: Mapping[str, Any]) -> bool:
        """Whether a job has scores on this dataset, at its full size, by this protocol."""
        return (
            metrics["dataset"] == self.benchmark.dataset
            and metrics["gallery_size"] in self.benchmark.gallery_sizes
            and (self.protocol == metrics["protocol"] or self.protocol in metrics)
        )


VERI = Benchmark("veri", "VeRi-776", (11_579, 2_021))
VEHICLEID = {
    size: Benchmark("vehicleid", f"VehicleID, {size:,} vehicles", (size,))
    for size in (800, 1_600, 2_400)
}
VAMI, PSA, FAST_REID = "VAMI (Zhou and Shao)", "PSA (Yang et al.)", "fast-reid"

PUBLISHED = (
    # VAMI's paper does not describe its protocol. It cites that of VeRi's authors, which is this.
    Published(VAMI, VERI, "image_to_track", {"mAP": 0.5013, "rank1": 0.7703, "rank5": 0.9082}),
    Published(FAST_REID, VERI, "image_to_image", {"mAP": 0.819, "rank1": 0.970}),
    *(
        Published(method, VEHICLEID[size], "vehicleid", {"rank1": rank1, "rank5": rank5})
        for method, size, rank1, rank5 in (
            (VAMI, 800, 0.6312, 0.8325),
            (PSA, 800, 0.804, 0.947),
            (FAST_REID, 800, 0.866, 0.979),
            (VAMI, 1_600, 0.5287, 0.7512),
            (PSA, 1_600, 0.795, 0.921),
            (FAST_REID, 1_600, 0.829, 0.960),
            (VAMI, 2_400, 0.4734, 0.7029),
            (PSA, 2_400, 0.763, 0.889),
            (FAST_REID, 2_400, 0.806, 0.939),
        )
    ),
)


def beside(metrics: Mapping[str, Any]) -> tuple[list[Published], list[Published]]:
    """The figures that a job's scores can be compared with, and the main ones that they cannot."""
    comparable = [row for row in PUBLISHED if row.shares_test_with(metrics)]
    main = (row for row in PUBLISHED if row.benchmark in (VERI, VEHICLEID[800]))
    return comparable, [row for row in main if row not in comparable]
