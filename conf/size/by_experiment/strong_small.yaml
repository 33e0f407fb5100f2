# @package _global_
stages:
  psa: {epochs: 32, score_every: 4}
