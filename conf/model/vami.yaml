name: vami
image_size: [256, 256]
backbone:
  name: null  # a timm network, in place of F-Net's first four convolutions
  pretrained: true
  file: null
  depth: null
  last_stride: 2
  instance_norm: false
  checkpointing: false  # less memory, for more time
fnet:
  width: 32
  first_stride: 4
  features: 1024
attention:
  steps: 2  # k
  hidden: 256
generator:
  width: 512
  blocks: 4
  dropout: 0.3  # n
  residual: true
  pointwise: false
discriminator:
  width: 512
  features: 2048
