"""PyTorch's own SyncBatchNorm on CPU ranks, with its five CUDA kernels written out."""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.nn.parallel import DistributedDataParallel


def _others(maps):
    return [0, *range(2, maps.ndim)]


def _spread(values, maps):
    return values.view(1, -1, *[1] * (maps.ndim - 2))


def stats(maps, eps):
    variance, mean = torch.var_mean(maps, _others(maps), correction=0)
    return mean, (variance + eps).rsqrt()


def gather_stats_with_counts(maps, means, scales, running_mean, running_var, momentum, eps, counts):
    shares, total = (counts / counts.sum())[:, None], counts.sum()
    mean = (shares * means).sum(0)
    variance = (shares * (scales.double() ** -2 - eps + (means - mean) ** 2)).sum(0).float()
    running_mean.lerp_(mean, momentum)
    running_var.lerp_(variance * total / (total - 1), momentum)
    return mean, (variance + eps).rsqrt()


def elemt(maps, weight, bias, mean, scale, eps):
    plain = (maps - _spread(mean, maps)) * _spread(scale, maps)
    return plain if weight is None else plain * _spread(weight, maps) + _spread(bias, maps)


def backward_reduce(gradient, maps, mean, scale, weight, *wanted):
    total = gradient.sum(_others(maps))
    along_maps = (gradient * (maps - _spread(mean, maps))).sum(_others(maps))
    return total, along_maps, along_maps * scale, total.clone()


def backward_elemt(gradient, maps, mean, scale, weight, total, along_maps, counts):
    slope = _spread(scale**2 * along_maps / counts.sum(), maps)
    centred = gradient - _spread(total / counts.sum(), maps) - (maps - _spread(mean, maps)) * slope
    return centred * _spread(scale if weight is None else scale * weight, maps)


@contextmanager
def sync_batch_norm_on_a_cpu():
    kernels = stats, gather_stats_with_counts, elemt, backward_reduce, backward_elemt
    with (
        patch.multiple(torch, **{f"batch_norm_{kernel.__name__}": kernel for kernel in kernels}),
        # Both refuse a CPU by name.
        patch.object(
            torch.nn.SyncBatchNorm, "forward", _on_any_device(torch.nn.SyncBatchNorm.forward)
        ),
        patch.object(DistributedDataParallel, "_passing_sync_batchnorm_handle"),
    ):
        yield


def _on_any_device(forward):
    def allowed(self, maps):
        with patch.object(torch._C, "_get_privateuse1_backend_name", lambda: "cpu"):
            return forward(self, maps)

    return allowed
