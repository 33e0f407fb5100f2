# @package _global_
# All of VAMI.
defaults:
  - override /stage: contrastive

ablation: vami
