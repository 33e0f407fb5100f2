# @package _global_
# PSA's Table 3: the triplet loss.
defaults:
  - common/sweep
  - _self_
  - override /stage: psa

hydra:
  sweeper:
    params:
      ablation: psa,psa_no_triplet
