# @package _global_
# A control: F-Net alone, end to end with identity and pair losses, for as long as VAMI trains.
defaults:
  - override /stage: fnet

ablation: single_view
stages:
  fnet:
    images_per_vehicle: ${..contrastive.images_per_vehicle}
    pair_weight: ${..contrastive.pair_weight}
    margin: ${..contrastive.margin}
    epochs: ${shared.control_epochs}
