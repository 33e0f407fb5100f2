"""Scoring"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from experiments.bench import fast_reid
from experiments.bench.embeddings import (
    VERI,
    Case,
    Cost,
    Score,
    cost_of,
    product_alone,
    with_numpy,
    with_vehreid,
)
from experiments.bench.setting import Bench, Contender
from experiments.bench.table import Line, render

VERI_WILD = Case(10_000, 128_517, 512, 10_000, noise=1.1)
CASES = {
    str(VERI): VERI,
    f"{VERI}, untrained": replace(VERI, noise=100),  # the most near-ties
    str(VERI_WILD): VERI_WILD,
}
LARGEST_DENSE_GALLERY = 20_000  # for fast-reid's re-ranking, which holds all pairs several times


def measure(bench: Bench) -> str:
    return compare(bench, CASES)


def compare(bench: Bench, cases: dict[str, Case]) -> str:
    lines = []
    notes = ["The limit is the matrix product alone. Memory is the peak beyond the embeddings."]
    for name, case in cases.items():
        found = dict(costs(bench, case))
        columns = [found.get(who) for who in ("vehreid", "fast-reid", "plain", "limit")]
        lines.append(Line(name, "s", *(cost.seconds if cost else None for cost in columns)))
        lines.append(Line(name, "MB", *(cost.megabytes if cost else None for cost in columns[:3])))
        scores = [f"{who} {100 * cost.mean_ap:.4f}" for who, cost in found.items() if cost.mean_ap]
        notes.append(f"mAP of {name}: {', '.join(scores) or 'none'}.")
    return render(lines, *notes)


def costs(bench: Bench, case: Case) -> Iterator[tuple[str, Cost]]:
    methods: dict[Contender, Score] = {"vehreid": with_vehreid, "limit": product_alone}
    if bench.fast_reid and not (case.rerank and case.gallery > LARGEST_DENSE_GALLERY):
        methods["fast-reid"] = partial(fast_reid.score, bench.fast_reid)
    if not case.rerank:  # fast-reid's re-ranking is the plain NumPy one
        methods["plain"] = with_numpy
    for contender, score in methods.items():
        if cost := bench.run(contender, cost_of, score, case, bench.repeats):
            yield contender, cost
