"""What a stage notes in each step, kept on the device until somebody asks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import cast

import torch
from torch import Tensor, nn

from vehreid.distributed import whole_batch
from vehreid.fingerprint import incidental
from vehreid.training.stage.accuracy import Accuracy


@incidental
class Means(nn.Module):
    """Lightning's `log` costs as much as a small network's step, so it is called less often."""

    def __init__(self, classifiers: Iterable[str]) -> None:
        super().__init__()
        self.accuracies = nn.ModuleDict({f"{name}_accuracy": Accuracy() for name in classifiers})
        self.noted: defaultdict[str, list[Tensor]] = defaultdict(list)
        self.losses: set[str] = set()

    def note(self, values: Mapping[str, Tensor | float], are_losses: bool = False) -> None:
        for name, value in values.items():
            self.noted[name].append(torch.as_tensor(value).detach())
        if are_losses:
            self.losses.update(values)

    def note_predictions(self, logits: Mapping[str, Tensor], labels: Mapping[str, Tensor]) -> None:
        for name in logits:
            accuracy = cast(Accuracy, self.accuracies[f"{name}_accuracy"])
            accuracy.update(logits[name].detach(), labels[name])

    def latest(self) -> dict[str, Tensor]:
        """Of this rank's last step."""
        return {f"train_{name}": values[-1].float().mean() for name, values in self.noted.items()}

    def of_epoch(self) -> dict[str, float]:
        """What was noted since the last call, averaged over the steps and the ranks."""
        means = {
            name: whole_batch(torch.stack(self.noted[name]).float()).mean()
            for name in sorted(self.noted, key=lambda name: name != "loss")
        }
        self.noted.clear()
        for name, accuracy in self.accuracies.items():
            if isinstance(accuracy, Accuracy) and accuracy.update_called:
                means[name] = accuracy.compute()
                accuracy.reset()
        return {f"train_{name}": mean.item() for name, mean in means.items()}
