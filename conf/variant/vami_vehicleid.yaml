# @package _global_
# VehicleID shows only fronts and rears, which share no face to attend to.
model:
  attention: null
