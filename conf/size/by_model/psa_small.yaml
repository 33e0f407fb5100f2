# @package _global_
defaults: [psa_narrow, _self_]  # the same networks

stages:
  psa:
    epochs: 10
    batch_size: 32
    backbone_lr: 1.0e-3
    schedule: cosine
    shift: 0.08
    jitter: 0.2
    label_smoothing: 0.1
    region_weight: 0.2
