# @package _global_
# VAMI, scored with times and road distances too (STR).
ablation: spatio_temporal
evaluation:
  spatio_temporal: true
