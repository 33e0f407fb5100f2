# @package _global_
# Conv4 is joined with noise, in place of its attended copies.
ablation: no_attention
model:
  attention: null
