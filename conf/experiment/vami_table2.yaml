# @package _global_
# VAMI's Table 2: attention, its steps k and the noise rate n.
defaults:
  - common/sweep
  - _self_

hydra:
  sweeper:
    params:
      ablation: vami,no_attention,k1,k3,k4,n10,n20,n40,n50,n60
