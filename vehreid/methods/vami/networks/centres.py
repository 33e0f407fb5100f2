"""The central viewpoint features (section 3.2.1)."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist


def central_features(
    features: NDArray[np.float32], viewpoints: NDArray[np.int64], views: int
) -> NDArray[np.float32]:
    """K-means centres, (view, feature), each matched to one view. Labels may be partial."""
    means = np.stack([features[viewpoints == view].mean(axis=0) for view in range(views)])
    with warnings.catch_warnings(action="ignore"):  # a cluster that empties keeps its last centre
        centres, _ = kmeans2(features, means.copy(), iter=20, minit="matrix")
    _, matched = linear_sum_assignment(cdist(means, centres, "sqeuclidean"))
    return centres[matched]
