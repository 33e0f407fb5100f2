# @package _global_
# For a GPU. It follows the best published VeRi recipes, and is untuned.
defaults: [strong_narrow, _self_]  # the same schedule and settings

model:
  image_size: [252, 252]  # 18 x 18 patches
  backbone: {name: vit_base_patch14_dinov2.lvd142m}
  features: 256
