# @package _global_
# G_f's input drops out at a rate of 0.2.
ablation: n20
model:
  generator: {dropout: 0.2}
