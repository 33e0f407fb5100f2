"""Time what users wait for, beside fast-reid, plain code and the machine's limit."""

import argparse
import math
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import get_args

from experiments.bench.processes import in_own_process
from experiments.bench.setting import Bench, Contender, describe_machine
from experiments.bench.timing import Repeats

ROWS = (
    *("training", "accuracy", "vami", "sweeps", "embedding"),
    *("scoring", "reranking", "startup", "search", "crops", "linking", "scaling"),
)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m experiments.bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)} (default: all)")
    parser.add_argument(
        "--fast-reid",
        type=existing,
        metavar="CHECKOUT",
        help="with rank_cylib built; its requirements may be installed into the same folder",
    )
    parser.add_argument(
        "--street", type=existing, metavar="LABELS_CSV", help="real crops, with cameras and splits"
    )
    parser.add_argument(
        "--runs", type=int, metavar="N", help="for each median (default: 3, or fewer of slow work)"
    )
    parser.add_argument("--only", nargs="+", choices=get_args(Contender), help="these columns")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}: choose from {', '.join(ROWS)}")
    if options.runs is not None and options.runs < 1:
        parser.error("--runs must be at least 1")
    return options


def existing(path: str) -> Path:
    if not Path(path).exists():
        raise argparse.ArgumentTypeError(f"{path} does not exist")
    return Path(path).absolute()


def main() -> None:
    options = parse_options()
    repeats = Repeats(options.runs, patience=math.inf) if options.runs else Repeats()
    contenders = frozenset(options.only or get_args(Contender))
    machine = in_own_process(describe_machine)
    print(machine.description, flush=True)
    with tempfile.TemporaryDirectory(prefix="vehreid-bench-") as scratch:
        bench = Bench(
            Path(scratch), machine, repeats, contenders, options.fast_reid, options.street
        )
        for name in options.rows or ROWS:
            started, row = time.perf_counter(), import_module(f"experiments.bench.rows.{name}")
            table = row.measure(bench)
            took = f"`{name}` took {time.perf_counter() - started:.0f} s."
            print(f"\n## {row.__doc__}\n\n{table}\n{took}", flush=True)


if __name__ == "__main__":
    main()
