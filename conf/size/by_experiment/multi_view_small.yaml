# @package _global_
defaults: [multi_view_networks, _self_]

stages:  # together as long as the control
  fnet: {epochs: 14}
  attention: {epochs: 6, lr: 1.0e-2, score_every: 6}
  adversarial: {epochs: 5, beta1: 0.9, warmup: 0.1, score_every: 5}
