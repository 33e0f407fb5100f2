# @package _global_
# VAMI, stage 3.
defaults:
  - fnet
  - common/training@stages.gr_pretrain
  - _self_

stage:
  name: gr_pretrain

stages:
  gr_pretrain:
    _target_: vehreid.methods.vami.stages.gr_pretrain.GrPretrainStage
    epochs: 50
    batch_size: 128
    lr: 2.0e-4
    beta1: 0.5
