# @package _global_
defaults:
  - common/pixels@stages.warm
  - common/training@stages.gate
  - _self_
  - override /model: baseline

stage:
  name: gate

stages:
  warm: {_target_: gated.WarmStage, epochs: 4, batch_size: 32, lr: 1.0e-2, backbone_lr: 1.0e-3}
  gate:
    _target_: gated.GateStage
    epochs: 4
    batch_size: 32
    images_per_vehicle: 4
    lr: 1.0e-3
    margin: 0.3
