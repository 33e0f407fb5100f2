# @package _global_
defaults: [vami_narrow, _self_]  # the same networks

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
