# @package _global_
defaults:
  - synthetic
  - _self_

dataset:
  name: lookalike
shared:
  test_vehicles: 480  # enough to tell two models one mAP point apart
