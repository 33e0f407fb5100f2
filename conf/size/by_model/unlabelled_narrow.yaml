# @package _global_
model:
  image_size: [96, 96]
  backbone: {name: resnet18.tv_in1k, depth: -1, last_stride: 2}
