# @package _global_
model:
  image_size: [48, 32]
  backbone: {name: test_resnet, pretrained: false, depth: 3, last_stride: 2}
  features: 16
stages:
  psa: {epochs: 2, batch_size: 24}
