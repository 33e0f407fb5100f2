# @package _global_
# For a GPU. It follows the best published VeRi recipes, and has not been run there.
model:
  image_size: [252, 252]  # 18 x 18 patches
  backbone: {name: vit_base_patch14_dinov2.lvd142m}
  features: 256
stages:
  psa:
    batch_size: 128
    images_per_vehicle: 8
    lr: 1.0e-3
    backbone_lr: 2.0e-5
    weight_decay: 1.0e-5
    erase: 0.5
    score_every: 5
