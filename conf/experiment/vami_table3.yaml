# @package _global_
# VAMI's own rows of its Table 3.
defaults:
  - common/sweep
  - _self_

hydra:
  sweeper:
    params:
      ablation: vami,spatio_temporal
