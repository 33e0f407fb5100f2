# @package _global_
stages:
  psa:
    batch_size: 128
    images_per_vehicle: 8
    lr: 1.0e-3
    backbone_lr: 2.0e-5
    weight_decay: 1.0e-5
    erase: 0.5
    score_every: 5
