# @package _global_
model:
  image_size: [96, 96]
  backbone: {name: resnet18.tv_in1k, depth: -1, last_stride: 2}
  features: 128
stages:
  psa:
    epochs: 10
    batch_size: 32
    backbone_lr: 1.0e-3
    schedule: cosine
    shift: 0.08
    jitter: 0.2
    label_smoothing: 0.1
    region_weight: 0.2
