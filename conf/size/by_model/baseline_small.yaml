# @package _global_
defaults: [baseline_narrow, _self_]  # the same networks

stages:
  baseline:
    epochs: 20
    batch_size: 32
    lr: 1.0e-2
    backbone_lr: 1.0e-3
    shift: 0.08
    jitter: 0.2
    erase: 0.0
    score_every: 2
