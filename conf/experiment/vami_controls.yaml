# @package _global_
# The controls that VAMI's paper lacks.
defaults:
  - common/sweep
  - _self_

hydra:
  sweeper:
    params:
      ablation: vami,single_view,pointwise
