# @package _global_
# The recipe for your own cameras, where nobody has labelled the vehicles.
defaults:
  - _self_
  - override /stage: unlabelled
