# @package _global_
# G_f's input drops out at a rate of 0.1.
ablation: n10
model:
  generator: {dropout: 0.1}
