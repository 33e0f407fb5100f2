# @package _global_
# Attention in 3 steps.
ablation: k3
model:
  attention: {steps: 3}
