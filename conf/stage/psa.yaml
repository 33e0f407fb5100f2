# @package _global_
# PSA's one stage.
defaults:
  - common/pixels@stages.psa
  - _self_
  - override /model: psa

stage:
  name: psa

stages:
  psa:
    _target_: vehreid.methods.psa.stage.PsaStage
    epochs: 60
    batch_size: 64
    images_per_vehicle: 4
    lr: 3.5e-3  # the paper prints 0.01
    backbone_lr: 3.5e-4  # the paper prints 0.1
    weight_decay: 5.0e-4
    warmup: 0.1
    schedule: step  # x0.1 after two thirds of the epochs
    margin: 0.3
    triplet_weight: 1.0
    region_weight: 1.0
