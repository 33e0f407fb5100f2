# @package _global_
# G_f's input drops out at a rate of 0.6.
ablation: n60
model:
  generator: {dropout: 0.6}
