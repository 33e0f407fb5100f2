# @package _global_
# The bag of tricks (Luo et al. 2019).
defaults:
  - common/pixels@stages.baseline
  - _self_
  - override /model: baseline

stage:
  name: baseline

stages:
  baseline:
    _target_: vehreid.methods.baseline.stage.BaselineStage
    epochs: 60
    batch_size: 64
    images_per_vehicle: 4
    lr: 3.5e-4
    backbone_lr: 3.5e-4
    weight_decay: 5.0e-4
    warmup: 0.1
    schedule: cosine
    shift: 0.04
    erase: 0.5
    label_smoothing: 0.1
    margin: 0.3
    identity_weight: 1.0
    triplet_weight: 1.0
