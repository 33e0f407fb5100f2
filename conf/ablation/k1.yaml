# @package _global_
# Attention in 1 step.
ablation: k1
model:
  attention: {steps: 1}
