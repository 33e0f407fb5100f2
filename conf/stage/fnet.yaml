# @package _global_
# VAMI, stage 1.
defaults:
  - common/pixels@stages.fnet
  - common/pairs@stages.contrastive  # which the single-view controls copy
  - _self_
  - override /model: vami

stage:
  name: fnet

stages:
  fnet:
    _target_: vehreid.methods.vami.stages.fnet.FNetStage
    epochs: 30
    batch_size: 128
    lr: 2.0e-4
    beta1: 0.5
    pair_weight: 0.0  # for the single-view controls
    margin: 1.0
    positive_share: 0.25
