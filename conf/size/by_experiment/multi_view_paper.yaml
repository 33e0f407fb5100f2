# @package _global_
stages:  # together as many epochs as the control
  fnet: {epochs: 300}
  adversarial: {epochs: 30}
