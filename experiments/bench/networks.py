"""The backbones that vehreid and fast-reid both have, in the words of each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ResNet:
    layers: int
    height: int
    width: int
    last_stride: int
    stripes: int  # PSA's: no more than the last map has rows

    def __str__(self) -> str:
        return f"ResNet-{self.layers}, last stride {self.last_stride}, {self.height}x{self.width}"

    @property
    def timm_name(self) -> str:
        return f"resnet{self.layers}.tv_in1k"

    def overrides(self) -> list[str]:
        """PSA on the whole backbone, with random weights, which are as fast as any."""
        backbone = {"name": self.timm_name, "last_stride": self.last_stride}
        return [
            *("stage=psa", "size=paper", "model.backbone.pretrained=false"),
            *(f"model.backbone.{key}={value}" for key, value in backbone.items()),
            *(f"model.image_size=[{self.height},{self.width}]", f"model.stripes={self.stripes}"),
        ]

    def peer_settings(self) -> dict[str, object]:
        return {
            "MODEL.BACKBONE.DEPTH": f"{self.layers}x",
            "MODEL.BACKBONE.FEAT_DIM": 512 if self.layers < 50 else 2048,
            "MODEL.BACKBONE.LAST_STRIDE": self.last_stride,
            "MODEL.BACKBONE.PRETRAIN": False,
            "INPUT.SIZE_TRAIN": [self.height, self.width],
            "INPUT.SIZE_TEST": [self.height, self.width],
        }


SMALL = ResNet(18, 128, 128, last_stride=2, stripes=4)
LARGE = ResNet(50, 384, 128, last_stride=1, stripes=6)
