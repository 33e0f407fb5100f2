# @package _global_
# The recipe for your own cameras: PSA, trained to be unmoved by exposure, colour and angle.
# size/by_experiment/ holds what differs by size.
defaults:
  - _self_
  - override /stage: psa

model:
  backbone: {instance_norm: true}
stages:
  psa:
    schedule: cosine
    shift: 0.08
    tilt: 0.12
    jitter: 0.5
    cast: 0.125
    label_smoothing: 0.1
    region_weight: 0.2
