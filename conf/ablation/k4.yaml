# @package _global_
# Attention in 4 steps.
ablation: k4
model:
  attention: {steps: 4}
