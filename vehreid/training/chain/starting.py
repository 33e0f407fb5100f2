"""The weights that reach a stage from outside its chain: pretrained ones, or a model file's."""

from collections.abc import Sequence
from pathlib import Path

from vehreid.errors import InputError
from vehreid.inference.model_file import read_model
from vehreid.models.backbone import Backbone
from vehreid.training.chain.link import Weights
from vehreid.training.chain.step import Step
from vehreid.training.stage.base import Stage, network_of


class StartingWeights:
    """Each network of a model file enters the chain once, at the first stage that has it."""

    def __init__(self) -> None:
        self.files: dict[Path, Weights] = {}
        self.taken: dict[tuple[str, Path], set[str]] = {}  # the networks, by stage and file

    def for_stage(self, stage: Stage, model_file: Path | None, earlier: Sequence[Step]) -> Weights:
        inherited = {network_of(key) for step in earlier for key in step.leaves}
        weights = self._from_file(stage, model_file, earlier, inherited) if model_file else {}
        given = inherited | set(map(network_of, weights))
        for network, root in stage.networks().items():
            for name, module in root.named_modules(prefix=network):
                if isinstance(module, Backbone) and network not in inherited:
                    pretrained = module.starting_weights(wanted=network not in given)
                    weights |= {f"{name}.{key}": value for key, value in pretrained.items()}
        return weights

    def _from_file(
        self, stage: Stage, file: Path, earlier: Sequence[Step], inherited: set[str]
    ) -> Weights:
        if file not in self.files:
            self.files[file] = read_model(file)[1]
        offered, own = self.files[file], stage.model.state_dict()
        networks = set(map(network_of, own)) - inherited.intersection(stage.frozen)
        networks = networks.difference(*(self.taken.get((s.name, file), ()) for s in earlier))
        if stage.settings.start_from is None:  # the file is a later stage's, and may lack some
            networks &= set(map(network_of, offered))
        elif stage.borrows and offered.keys() != own.keys():  # it is another method's
            networks &= set(stage.borrows)
        self.taken[stage.name, file] = networks

        wanted = {key: value for key, value in own.items() if network_of(key) in networks}
        for key, value in wanted.items():
            if key not in offered or offered[key].shape != value.shape:
                raise InputError(
                    f"start_from: {file} has no {key} of shape {tuple(value.shape)}, which the "
                    f"{stage.name} stage trains."
                )
        return {key: offered[key] for key in wanted}
