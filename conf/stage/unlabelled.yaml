# @package _global_
# Learning from cameras, tracks and times, with no vehicle ids.
defaults:
  - common/pixels@stages.unlabelled
  - _self_
  - override /model: unlabelled

stage:
  name: unlabelled

stages:
  unlabelled:
    _target_: vehreid.methods.unlabelled.stage.UnlabelledStage
    epochs: 40
    batch_size: 128
    images_per_vehicle: 4
    lr: 2.0e-4  # of the weights of any further loss
    backbone_lr: 2.0e-4
    weight_decay: 5.0e-4
    warmup: 0.1
    schedule: cosine
    shift: 0.08
    jitter: 0.2
    score_every: 5
    temperature: 0.07
    decoy_share: 0.4  # lower trusts fewer pairs of tracks
    time_weight: 0.12  # 0 ignores times
    shrinkage: 0.5  # higher whitens less
