# @package _global_
# G_f maximises D's output, in place of feature matching.
ablation: regular_objective
stages:
  adversarial: &both {objective: regular}
  contrastive: *both
