# @package _global_
size: tiny
synthetic:
  train_vehicles: 12
  val_vehicles: 4
  test_vehicles: 6
  images_per_vehicle: 8
  image_size: 48
