# @package _global_
# PSA with both poolings the other way round.
defaults:
  - override /stage: psa

ablation: psa_swapped_pooling
model:
  region_pooling: mean
  whole_pooling: max
