# @package _global_
# The fair control for VAMI: see ablation/single_view.yaml.
defaults:
  - override /ablation: single_view
