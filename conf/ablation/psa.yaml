# @package _global_
# All of PSA.
defaults:
  - override /stage: psa

ablation: psa
