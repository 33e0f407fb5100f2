# @package _global_
# The multi-view feature before the pair loss.
defaults:
  - override /stage: adversarial

ablation: no_pairs
