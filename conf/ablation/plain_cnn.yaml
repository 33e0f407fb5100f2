# @package _global_
# G_f and G_r without their identity mappings.
ablation: plain_cnn
model:
  generator: {residual: false}
