# @package _global_
shared:
  val_fraction: 0.1
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 0,1,2
