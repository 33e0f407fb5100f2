"""Training from JPEG files, in batches of 64"""

from collections.abc import Iterator

from experiments.bench import fast_reid, networks, plain, steps
from experiments.bench.jobs import within
from experiments.bench.photos import VERI_SIDE, write_dataset
from experiments.bench.setting import Bench
from experiments.bench.table import Line, render

NETWORKS = networks.SMALL, networks.LARGE
BATCH = 64
CPU_IMAGES, GPU_IMAGES = 640, 12_800
AS_THE_PEER = ["stage.shift=0.08", "stage.erase=0.5", "stage.label_smoothing=0.1"]
FP32 = "32-true"


def measure(bench: Bench) -> str:
    return render(
        [line for network in NETWORKS for line in lines(bench, network)],
        "The limit is the bare step on one loaded batch. The plain loop is always in float32, as "
        "is fast-reid on a CPU. Only vehreid's network has PSA's heads.",
    )


def lines(bench: Bench, network: networks.ResNet) -> Iterator[Line]:
    windows, has_gpu = bench.repeats.runs, bench.machine.has_gpu
    labels = write_dataset(bench.scratch, GPU_IMAGES if has_gpu else CPU_IMAGES, VERI_SIDE)
    job = [*within(bench.new_folder(), labels), *network.overrides(), *AS_THE_PEER]
    job.append(f"stage.batch_size={BATCH}")
    baseline = bench.run("plain", plain.stage_rates, ["psa"], job, windows) or {}
    peer = None
    for precision in dict.fromkeys([FP32, bench.machine.precision]):
        if precision == FP32 or has_gpu:  # its mixed precision needs CUDA
            settings = {"SOLVER.IMS_PER_BATCH": BATCH, "SOLVER.AMP.ENABLED": precision != FP32}
            arguments = labels, bench.new_folder(), network.peer_settings() | settings, windows
            peer = bench.run_peer(fast_reid.training_rate, *arguments)
        ours = steps.measure(bench, [*job, f"trainer.precision={precision}"])
        rates = ours.get(("vehreid", "psa")), peer, baseline.get("psa"), ours.get(("limit", "psa"))
        yield Line(f"{network}, {precision}", "images/s", *rates)
