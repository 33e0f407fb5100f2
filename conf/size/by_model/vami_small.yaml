# @package _global_
model:
  image_size: [64, 64]
  backbone: {depth: -2}  # a stride of 8, like F-Net's
  fnet: {width: 8, first_stride: 1, features: 256}
  attention: {hidden: 64}
  generator: {width: 64, blocks: 1}
  discriminator: {width: 64, features: 256}
shared:
  control_epochs: 17  # takes about as long as the five stages below
stages:
  gr_pretrain: &short
    epochs: 2
    min_batches: 50
    batch_size: 64
    lr: 2.0e-3
    schedule: cosine
  fnet:
    <<: *short
    epochs: 5
    lr: 3.0e-3
    backbone_lr: 1.0e-3
    beta1: 0.9
    warmup: 0.1
    shift: 0.08
    jitter: 0.2
    label_smoothing: 0.1
  attention:
    <<: *short
    epochs: 12
    lr: 5.0e-3
    beta1: 0.9
    score_every: 4
  adversarial: *short
  contrastive:
    <<: *short
    epochs: 3
    margin: 1.4
