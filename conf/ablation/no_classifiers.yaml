# @package _global_
# D has no auxiliary classifiers once G_r is trained.
ablation: no_classifiers
stages:
  adversarial: &both {attribute_weight: 0.0}
  contrastive: *both
