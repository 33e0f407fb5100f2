# @package _global_
# VAMI's Table 1: multi-view inference, and the adversarial network.
defaults:
  - common/sweep
  - _self_

hydra:
  sweeper:
    params:
      ablation: vami,single_view_feature,single_view_pairs,no_pairs,regular_objective,no_classifiers,plain_cnn,l2_loss
