# @package _global_
# VAMI, stage 5.
defaults:
  - adversarial
  - common/training@stages.contrastive
  - common/pairs@stages.contrastive
  - _self_

stage:
  name: contrastive

stages:
  contrastive:
    _target_: vehreid.methods.vami.stages.contrastive.ContrastiveStage
    epochs: 50
    batch_size: 128
    lr: 2.0e-4
    beta1: 0.5
    objective: feature_matching  # or regular, l2
    matching_weight: 1.0
    attribute_weight: 1.0
