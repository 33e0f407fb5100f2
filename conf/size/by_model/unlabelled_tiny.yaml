# @package _global_
model:
  image_size: [32, 32]
  backbone: {name: test_resnet, pretrained: false, depth: 3, last_stride: 2}

stages:
  unlabelled: {epochs: 2, batch_size: 24, backbone_lr: 3.0e-3, score_every: 1}
