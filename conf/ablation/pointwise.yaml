# @package _global_
# A control: one 1x1 convolution in place of attention and G_f.
ablation: pointwise
model:
  attention: null
  generator: {pointwise: true}
