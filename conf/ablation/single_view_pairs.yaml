# @package _global_
# F-Net on its own schedule, with the pair loss added.
defaults:
  - override /stage: fnet

ablation: single_view_pairs
stages:
  fnet:
    images_per_vehicle: ${..contrastive.images_per_vehicle}
    pair_weight: ${..contrastive.pair_weight}
    margin: ${..contrastive.margin}
