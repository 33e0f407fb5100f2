# @package _global_
# F-Net's second fc.
defaults:
  - override /stage: fnet

ablation: single_view_feature
