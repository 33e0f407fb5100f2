# @package _global_
# PSA with max pooling of the global branch.
defaults:
  - override /stage: psa

ablation: psa_whole_max
model:
  whole_pooling: max
