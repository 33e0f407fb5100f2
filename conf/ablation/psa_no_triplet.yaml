# @package _global_
# PSA with identity losses alone.
defaults:
  - override /stage: psa

ablation: psa_no_triplet
stages:
  psa: {triplet_weight: 0.0}
