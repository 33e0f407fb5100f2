"""Checks on the arrays that callers hand in."""

from typing import Any

import numpy as np

from vehreid.errors import InputError
from vehreid.scoring.distances import Floats


def as_embeddings(query: Any, gallery: Any, queries: int, images: int) -> tuple[Floats, Floats]:
    """Two finite matrices of one width, with these numbers of rows. Floats are not copied."""
    query, gallery = _as_matrix(query, "query", queries), _as_matrix(gallery, "gallery", images)
    if query.shape[1] != gallery.shape[1]:
        raise InputError(
            f"The query embeddings have {query.shape[1]} dimensions, "
            f"but the gallery's have {gallery.shape[1]}."
        )
    return query, gallery


def as_names(labels: Any, argument: str) -> list[Any]:
    """Plain Python values, so that equal labels are equal whatever held them."""
    try:
        if isinstance(labels, str):
            raise TypeError
        names = [_plain(label) for label in _plain(labels)]
        hash(tuple(names))
    except TypeError:
        raise InputError(f"{argument} must be a flat sequence with one label per image.") from None
    return names


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _untensored(values: Any) -> Any:
    if not hasattr(values, "detach"):
        return values
    tensor = values.detach().cpu()
    return (tensor.float() if tensor.element_size() < 4 else tensor).numpy()  # NumPy has no bf16


def _as_matrix(values: Any, side: str, rows: int) -> Floats:
    try:
        if isinstance(values, list | tuple):
            values = [_untensored(row) for row in values]
        matrix = np.asarray(_untensored(values))
        if matrix.dtype not in (np.float32, np.float64):
            fits_float32 = np.can_cast(matrix.dtype, np.float32)
            matrix = matrix.astype(np.float32 if fits_float32 else np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(f"The {side} embeddings are not a matrix of numbers: {error}") from None
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(
            f"The {side} embeddings must be a non-empty (images, dimensions) matrix, "
            f"not of shape {matrix.shape}."
        )
    if len(matrix) != rows:
        raise InputError(f"There are {len(matrix)} {side} embeddings, but labels for {rows}.")
    with np.errstate(over="ignore", invalid="ignore"):
        suspects = np.flatnonzero(~np.isfinite(np.vecdot(matrix, matrix)))
    if broken := [row for row in suspects if not np.isfinite(matrix[row]).all()]:
        raise InputError(
            f"{len(broken)} of the {side} embeddings hold NaN or infinity, first row {broken[0]}."
        )
    return matrix
