# @package _global_
# PSA with average pooling of the regions.
defaults:
  - override /stage: psa

ablation: psa_region_mean
model:
  region_pooling: mean
