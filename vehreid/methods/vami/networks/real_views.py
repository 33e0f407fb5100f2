"""The real branch: G_r and D over one image from each viewpoint (section 3.2.3)."""

from torch import Tensor

from vehreid.methods.vami.networks.discriminator import Discriminator
from vehreid.methods.vami.networks.fnet import SingleViewModel
from vehreid.methods.vami.networks.generator import Generator
from vehreid.models.architecture import VamiConfig
from vehreid.models.embedder import unit


def real_generator(config: VamiConfig) -> Generator:
    inputs = len(config.views) * config.map_shape[0]
    return Generator(inputs, config.generator, config.generator.blocks, dropout=0)


class RealViewsModel(SingleViewModel):
    """At test time there is only one image, so it fills every view's slot."""

    kind = "vami_real_views"

    def __init__(self, config: VamiConfig) -> None:
        super().__init__(config)
        self.views = len(config.views)
        self.real_generator = real_generator(config)
        self.discriminator = Discriminator(config)

    def embed_maps(self, maps: Tensor) -> Tensor:
        return unit(self.discriminator(self.real_generator(maps.repeat(1, self.views, 1, 1)), maps))
