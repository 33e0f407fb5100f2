# @package _global_
# An l2 loss in place of the adversarial one, and no noise.
ablation: l2_loss
model:
  generator: {dropout: 0.0}
stages:
  adversarial: &both {objective: l2}
  contrastive: *both
