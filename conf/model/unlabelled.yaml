name: unlabelled
image_size: [256, 256]
backbone:
  name: resnet50.tv_in1k  # any timm network
  pretrained: true
  file: null  # the pretrained weights on disk, in place of the hub's
  depth: null  # all its stages or blocks; -1 drops the last
  last_stride: 1
  instance_norm: false
  checkpointing: false  # less memory, for more time
