# @package _global_
model:
  image_size: [96, 96]
  backbone: {name: resnet18.tv_in1k, depth: -1, last_stride: 2}

stages:
  unlabelled:
    epochs: 24
    batch_size: 64
    images_per_vehicle: 2
    backbone_lr: 6.0e-4
