# @package _global_
# G_f's input drops out at a rate of 0.5.
ablation: n50
model:
  generator: {dropout: 0.5}
