# @package _global_
# VAMI, stage 4.
defaults:
  - attention
  - gr_pretrain
  - common/training@stages.adversarial
  - _self_

stage:
  name: adversarial

stages:
  adversarial:
    _target_: vehreid.methods.vami.stages.adversarial.AdversarialStage
    epochs: 200
    batch_size: 128
    lr: 2.0e-4
    beta1: 0.5
    objective: feature_matching  # or regular, l2
    matching_weight: 1.0
    attribute_weight: 1.0
