"""The settings of re-ranking, apart from its code so that the command line starts without SciPy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reranking:
    k1: int = 20  # the size of the reciprocal neighbourhood
    k2: int = 6  # how many neighbours' encodings are averaged
    original_weight: float = 0.3  # the paper's lambda
