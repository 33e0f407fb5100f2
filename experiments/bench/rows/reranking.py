"""Re-ranking, and scoring the result"""

from dataclasses import replace

from experiments.bench.embeddings import VERI, Case
from experiments.bench.rows.scoring import compare
from experiments.bench.setting import Bench

CASES = replace(VERI, rerank=True), Case(10_000, 50_000, 256, 3000, noise=1.1, rerank=True)


def measure(bench: Bench) -> str:
    return compare(bench, {str(case): case for case in CASES})
