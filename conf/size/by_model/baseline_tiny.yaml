# @package _global_
model:
  image_size: [32, 32]
  backbone: {name: test_resnet, pretrained: false, depth: 3, last_stride: 2}

stages:
  baseline: {epochs: 2, batch_size: 24, lr: 3.0e-3, backbone_lr: 3.0e-3}
