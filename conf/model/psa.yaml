name: psa
image_size: [384, 128]
backbone:
  name: resnet50.tv_in1k  # any timm network
  pretrained: true
  file: null  # the pretrained weights on disk, in place of the hub's
  depth: null  # all its stages or blocks; -1 drops the last
  last_stride: 1
  instance_norm: false
  checkpointing: false  # less memory, for more time
stripes: 6
features: 512
region_pooling: max
whole_pooling: mean
attention_damping: 0.5  # the paper's 0 puts all the weight on one cell
