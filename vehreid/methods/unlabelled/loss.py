"""The contrastive loss over groups of images (Khosla et al. 2020)."""

import torch
from torch import Tensor


def contrastive_loss(features: Tensor, groups: Tensor, temperature: float) -> Tensor:
    """Each image must pick the others of its group out of the batch. It needs one at least."""
    with torch.autocast(features.device.type, enabled=False):
        logits = features @ features.T / temperature  # (B, B)
    itself = torch.eye(len(groups), dtype=torch.bool, device=groups.device)
    fellows = (groups[:, None] == groups) & ~itself
    of_all = logits.masked_fill(itself, -torch.inf).logsumexp(dim=1)
    return (of_all - (logits * fellows).sum(dim=1) / fellows.sum(dim=1)).mean()
