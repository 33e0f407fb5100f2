# @package _global_
model:
  image_size: [32, 32]
  fnet: {width: 2, first_stride: 1, features: 16}
  attention: {hidden: 8}
  generator: {width: 8, blocks: 1}
  discriminator: {width: 8, features: 16}
shared:
  control_epochs: 10
stages:
  fnet: &quick {epochs: 2, batch_size: 24, lr: 2.0e-3}
  attention: *quick
  gr_pretrain: *quick
  adversarial: *quick
  contrastive: *quick
