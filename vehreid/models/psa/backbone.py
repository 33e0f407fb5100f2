"""A timm network cut down to its feature map."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from vehreid.errors import InputError
from vehreid.models.architecture import BackboneConfig


class Backbone(nn.Module):
    """Images from 0 to 1 -> (B, channels, H / stride, W / stride)."""

    mean: Tensor
    std: Tensor

    def __init__(self, config: BackboneConfig, pretrained: bool = False) -> None:
        super().__init__()
        self.network = _create(config, pretrained)
        if pretrained:
            self._require_all_loaded(config)
        before_last, last = self.network.feature_info.info[config.depth - 2 : config.depth]
        self.channels: int = last["num_chs"]
        self.stride: int = last["reduction"]
        if config.last_stride == 1:
            self._keep_resolution_after(before_last["module"])
            self.stride = before_last["reduction"]
        for name in ("mean", "std"):
            values = torch.tensor(self.network.pretrained_cfg[name])
            self.register_buffer(name, values[:, None, None])

    def forward(self, images: Tensor) -> Tensor:
        return self.network((images - self.mean) / self.std)[-1]

    def _require_all_loaded(self, config: BackboneConfig) -> None:
        # timm leaves a missing weight random, with no error. It then differs between two loads.
        again = _create(config, pretrained=True).state_dict()
        for name, value in self.network.state_dict().items():
            if not torch.equal(value, again[name]):
                raise InputError(f"The weights of {config.name} did not load: {name} is missing.")

    def _keep_resolution_after(self, level: str) -> None:
        modules = list(self.network.named_modules())
        prefixes = f"{level}.", f"{level.replace('.', '_')}."  # timm flattens some networks
        end = max(i for i, (name, _) in enumerate(modules) if f"{name}.".startswith(prefixes))
        for _, module in modules[end + 1 :]:
            if isinstance(module, nn.Conv2d):
                module.stride = (1, 1)
            elif isinstance(module, nn.AvgPool2d | nn.MaxPool2d):
                module.kernel_size, module.stride, module.padding = 1, 1, 0


def _create(config: BackboneConfig, pretrained: bool) -> Any:
    overlay = {"file": str(config.file.expanduser())} if pretrained and config.file else None
    try:
        return timm.create_model(
            config.name,
            pretrained=pretrained,
            pretrained_cfg_overlay=overlay,
            features_only=True,
            out_indices=(config.depth - 1,),
        )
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
