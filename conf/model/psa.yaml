name: psa
image_size: [384, 128]
backbone:
  name: resnet50.tv_in1k
  pretrained: true
  file: null  # the pretrained weights on disk, in place of the hub's
  depth: 5
  last_stride: 1
stripes: 6
features: 512
region_pooling: max
whole_pooling: mean
attention_damping: 0.5  # the paper's 0 puts all the weight on one cell
