"""FAISS, loaded so that its matrix products use the CPU's widest instructions."""

import importlib
import os
from types import ModuleType

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__ as CPU_FEATURES  # type: ignore
from numpy.typing import NDArray

KERNEL_VARIABLE = "OPENBLAS_CORETYPE"
KERNELS = {"AVX512_SKX": "SkylakeX", "AVX2": "Haswell"}  # by CPU feature, best first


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
