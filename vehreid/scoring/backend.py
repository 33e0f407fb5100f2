"""FAISS, loaded so that its matrix products use the CPU's widest instructions."""

import importlib
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__ as CPU_FEATURES  # type: ignore
from numpy.typing import NDArray

KERNEL_VARIABLE = "OPENBLAS_CORETYPE"
KERNELS = {"AVX512_SKX": "SkylakeX", "AVX2": "Haswell"}  # by CPU feature, best first
MAX_THREADS = 4  # more would mostly wait for the interpreter's lock

T = TypeVar("T")


def _import_faiss() -> ModuleType:
    # The OpenBLAS inside the FAISS wheel picks its kernel by CPU model, once, as it loads, and
    # falls back to a several times slower one on models newer than itself.
    kernel = next((name for feature, name in KERNELS.items() if CPU_FEATURES.get(feature)), None)
    if kernel is None or KERNEL_VARIABLE in os.environ:
        return importlib.import_module("faiss")
    os.environ[KERNEL_VARIABLE] = kernel
    try:
        return importlib.import_module("faiss")
    finally:
        del os.environ[KERNEL_VARIABLE]


faiss = _import_faiss()


def in_threads(work: Callable[[slice], T], parts: Iterable[slice]) -> list[T]:
    """Share NumPy work among the threads that FAISS may use."""
    parts = list(parts)
    threads = min(faiss.omp_get_max_threads(), MAX_THREADS, len(parts))
    if threads < 2:
        return list(map(work, parts))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, parts))


def fill_squared_distances(
    out: NDArray[np.float32], rows: NDArray[np.float32], columns: NDArray[np.float32]
) -> None:
    """`out` is (rows, columns), and may be a range of the columns of a wider matrix."""
    faiss.pairwise_L2sqr(
        rows.shape[1],
        len(rows),
        faiss.swig_ptr(rows),
        len(columns),
        faiss.swig_ptr(columns),
        faiss.swig_ptr(out[0]),
        -1,  # the inputs are contiguous
        -1,
        out.strides[0] // out.itemsize,
    )


def paired_squared_distances(
    points: NDArray[np.float32], first: NDArray[Any], second: NDArray[Any]
) -> NDArray[np.float32]:
    """The distance between `points[first[i]]` and `points[second[i]]`, for each i."""
    first, second = first.astype(np.int64), second.astype(np.int64)
    squared = np.empty(len(first), dtype=np.float32)
    arrays = map(faiss.swig_ptr, (points, first, points, second, squared))
    faiss.pairwise_indexed_L2sqr(points.shape[1], len(first), *arrays)
    return squared
