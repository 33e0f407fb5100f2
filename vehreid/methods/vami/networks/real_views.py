"""The real branch: G_r and D over one image from each viewpoint (section 3.2.3)."""

from torch import Tensor

from vehreid.fingerprint import incidental
from vehreid.methods.vami.architecture import VamiConfig
from vehreid.methods.vami.networks.discriminator import Discriminator
from vehreid.methods.vami.networks.fnet import SingleViewModel
from vehreid.methods.vami.networks.generator import Generator
from vehreid.models.embedder import Embeddings, unit


def real_generator(config: VamiConfig) -> Generator:
    inputs = len(config.views) * config.map_shape[0]
    return Generator(inputs, config.generator, config.generator.blocks, dropout=0)


class RealViewsModel(SingleViewModel):
    """At test time there is only one image, so it fills every view's slot."""

    def __init__(self, config: VamiConfig) -> None:
        super().__init__(config)
        self.real_generator = real_generator(config)
        self.discriminator = Discriminator(config)

    def embed_maps(self, maps: Tensor) -> Tensor:
        every_view = maps.repeat(1, len(self.views), 1, 1)
        return unit(self.discriminator(self.real_generator(every_view), maps))

    @incidental
    def embeddings_to_plot(self) -> Embeddings:
        return self.beside_fnets_feature("After G_r, given the image as every view: D's feature")
