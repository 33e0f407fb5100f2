# @package _global_
defaults:
  - base@dataset
  - _self_
  - override /size: small

dataset:
  name: synthetic
