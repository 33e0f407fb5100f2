# @package _global_
# VAMI, stage 2.
defaults:
  - fnet
  - common/training@stages.attention
  - _self_

stage:
  name: attention

stages:
  attention:
    _target_: vehreid.methods.vami.stages.attention.AttentionStage
    epochs: 35
    batch_size: 128
    lr: 2.0e-4
    beta1: 0.5
    evidence_weight: 0.0  # for experiment=multi_view
