"""Any timm network, convolutional or transformer, cut down to its feature map."""

from typing import Any

import torch
from torch import Tensor, nn

from vehreid.errors import InputError
from vehreid.fingerprint import incidental
from vehreid.models.architecture import BackboneConfig
from vehreid.models.embedder import on_blank_images

Size = tuple[int, int]


class Backbone(nn.Module):
    """Images from 0 to 1 -> (B, channels, rows, columns).

    It is built with random weights. Training loads the pretrained ones, where they are needed.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, config: BackboneConfig, image_size: Size, pretrained: bool = False) -> None:
        super().__init__()
        self.config, self.image_size = config, image_size
        self.network, facts = _create(config, image_size, pretrained)
        (last,) = self.network.feature_info.out_indices
        levels = self.network.feature_info.info
        self.channels: int = levels[last]["num_chs"]
        self.channels_come_last = getattr(self.network, "output_fmt", None) == "NHWC"
        if config.last_stride == 1 and levels[last]["reduction"] > levels[last - 1]["reduction"]:
            _remove_strides(_layers_after(self.network, levels[last - 1]["module"]), config.name)
        if config.checkpointing:
            self.network.set_grad_checkpointing()
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(facts[name])[:, None, None])

    def forward(self, images: Tensor) -> Tensor:
        inputs = (
            standardise(images) if self.config.instance_norm else (images - self.mean) / self.std
        )
        maps = self.network(inputs)[-1]
        return maps.permute(0, 3, 1, 2) if self.channels_come_last else maps

    @incidental  # what it returns is in the key
    def starting_weights(self, wanted: bool = True) -> dict[str, Tensor]:
        """The pretrained weights, if any are named and `wanted`, of a backbone seen to run."""
        config, size = self.config, self.image_size
        pretrained = wanted and (config.pretrained or config.file is not None)
        backbone = Backbone(config, size, pretrained)
        try:
            maps = on_blank_images(backbone, size)
        except Exception as error:  # each network has its own way to refuse a size
            raise InputError(
                f"{config.name} does not run at model.image_size={list(size)} with "
                f"model.backbone.last_stride={config.last_stride}: {error}"
            ) from error
        self.check_maps(maps)
        if not pretrained:
            return {}
        # timm leaves a missing weight random, with no error. It then differs between two loads.
        weights, again = backbone.state_dict(), Backbone(config, size, True).state_dict()
        for name, value in weights.items():
            if not torch.equal(value, again[name]):
                raise InputError(f"The weights of {config.name} did not load: {name} is missing.")
        return weights

    @incidental
    def check_maps(self, maps: Tensor) -> None:
        """A subclass can refuse maps that its model cannot use, before any training."""


def _layers_after(network: nn.Module, level: str) -> list[nn.Module]:
    modules = list(network.named_modules())
    prefixes = f"{level}.", f"{level.replace('.', '_')}.", f"model.{level}."  # as timm wraps it
    within = [i for i, (name, _) in enumerate(modules) if f"{name}.".startswith(prefixes)]
    return [module for _, module in modules[max(within, default=len(modules)) + 1 :]]


def _remove_strides(layers: list[nn.Module], name: str) -> None:
    if all(getattr(layer, "stride", 1) in (1, (1, 1)) for layer in layers):
        raise InputError(f"{name} has no last stride to remove. Give model.backbone.last_stride=2.")
    for layer in layers:
        if isinstance(layer, nn.Conv2d):
            layer.stride = (1, 1)
        elif isinstance(layer, nn.AvgPool2d | nn.MaxPool2d):
            layer.kernel_size, layer.stride, layer.padding = 1, 1, 0


def standardise(images: Tensor) -> Tensor:
    """Give each colour of each image mean 0 and variance 1, whatever its camera's gains were."""
    centred = images - images.mean(dim=(2, 3), keepdim=True)
    return centred * (centred.square().mean(dim=(2, 3), keepdim=True) + 1e-3).rsqrt()


def _create(config: BackboneConfig, size: Size, pretrained: bool) -> tuple[Any, dict[str, Any]]:
    """The network, and timm's facts about its weights."""
    import timm  # which takes seconds, and not every model has a backbone

    options: dict[str, Any] = {"pretrained": pretrained}
    if pretrained and config.file:
        options["pretrained_cfg_overlay"] = {"file": str(config.file.expanduser())}
    try:
        facts = timm.get_pretrained_cfg(config.name)
        if facts and facts.fixed_input_size:
            options["img_size"] = size  # timm resamples the position embeddings to suit
        if config.depth is None and (wrapper := _wrapper_with_norm(config.name)):
            whole: Any = timm.create_model(config.name, **options)
            return wrapper(whole, (-1,), norm=True), whole.pretrained_cfg
        level = -1 if config.depth is None else config.depth - 1
        network: Any = timm.create_model(
            config.name, features_only=True, out_indices=(level,), **options
        )
        return network, network.pretrained_cfg
    except Exception as error:  # timm passes on whatever the hub client or the file raises
        if not pretrained:
            raise InputError(
                f"timm cannot build model.backbone.name={config.name} at "
                f"model.backbone.depth={config.depth}: {error}"
            ) from error
        raise InputError(
            f"The weights of {config.name} did not load from "
            f"{config.file or 'the Hugging Face hub'}: {error}\n"
            "Give model.backbone.file=PATH, or model.backbone.pretrained=false."
        ) from error


def _wrapper_with_norm(name: str) -> type | None:
    """The class in which timm wraps a network that ends in a normalisation, as transformers do.

    `features_only` leaves that normalisation out, and timm does not export the class.
    """
    import timm

    with torch.device("meta"):
        network = timm.create_model(name, features_only=True)
    can_normalise = hasattr(getattr(network, "model", None), "norm") and "norm" in vars(network)
    return type(network) if can_normalise else None
