"""From the command to the end of the first training step, on a second run"""

from collections.abc import Callable
from functools import partial

from experiments.bench import fast_reid, networks
from experiments.bench.jobs import within
from experiments.bench.photos import write_dataset
from experiments.bench.processes import in_own_process, python, run_as_main
from experiments.bench.setting import Bench
from experiments.bench.table import Line, render
from experiments.bench.timing import now, seconds_to_first_step

IMAGES = 1000, 110_000
PHOTO_SIDE = 48  # a second run reads none of them, and the first is not timed
OURS = ["stage=psa", "size=small"]
IMPORTS = "import hydra, pytorch_lightning, timm, torch"


def measure(bench: Bench) -> str:
    limit = bench.repeats.time(python, "-c", IMPORTS) if "limit" in bench.contenders else None
    return render(
        [line(bench, images, limit) for images in IMAGES],
        f"vehreid runs `{' '.join(OURS)}`, and fast-reid {networks.SMALL}. "
        f"The limit is `{IMPORTS}`.",
    )


def line(bench: Bench, images: int, limit: float | None) -> Line:
    labels, ours, peer = write_dataset(bench.scratch, images, PHOTO_SIDE), None, None
    if "vehreid" in bench.contenders:
        command = partial(run_as_main, "vehreid.run", *within(bench.new_folder(), labels), *OURS)
        start(command)  # fills the cache
        ours = bench.repeats.median_of(partial(start, command))
    if bench.fast_reid and "fast-reid" in bench.contenders:
        arguments = bench.fast_reid, labels, bench.new_folder(), networks.SMALL.peer_settings()
        peer = bench.repeats.median_of(partial(start, partial(fast_reid.train, *arguments)))
    return Line(f"{images:,} images", "s", ours, peer, limit=limit)


def start(train: Callable[[], object]) -> float:
    return in_own_process(seconds_to_first_step, now(), train)
