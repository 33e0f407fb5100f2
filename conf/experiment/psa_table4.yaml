# @package _global_
# PSA's Table 4: pooling.
defaults:
  - common/sweep
  - _self_
  - override /stage: psa

hydra:
  sweeper:
    params:
      ablation: psa,psa_region_mean,psa_whole_max,psa_swapped_pooling
