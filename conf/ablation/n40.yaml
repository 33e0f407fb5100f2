# @package _global_
# G_f's input drops out at a rate of 0.4.
ablation: n40
model:
  generator: {dropout: 0.4}
