# @package _global_
defaults:
  - base@dataset
  - _self_
  - override /size: small

dataset:
  name: synthetic
  val_fraction: 0.0  # it has validation vehicles of its own
