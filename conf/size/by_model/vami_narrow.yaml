# @package _global_
model:
  image_size: [64, 64]
  backbone: {depth: -2}  # a stride of 8, like F-Net's
  fnet: {width: 8, first_stride: 1, features: 256}
  attention: {hidden: 64}
  generator: {width: 64, blocks: 1}
  discriminator: {width: 64, features: 256}
