# @package _global_
# The control's F-Net, then attention that is taught where the faces are,
# and a G_f that completes Conv4 toward the mean of its own vehicle's real views.
# size/by_experiment/ holds what differs by size.
defaults:
  - _self_
  - override /stage: adversarial

model:
  generator: {dropout: 0.0}
  discriminator: null
stages:
  fnet:
    images_per_vehicle: ${..contrastive.images_per_vehicle}
    pair_weight: ${..contrastive.pair_weight}
    margin: ${..contrastive.margin}
  attention:
    evidence_weight: 1.0
