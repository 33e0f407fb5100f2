psa:
  epochs: 60
  min_batches: 1
  batch_size: 64
  images_per_vehicle: 4
  lr: 3.5e-3  # the paper prints 0.01
  backbone_lr: 3.5e-4  # the paper prints 0.1
  beta1: 0.9
  weight_decay: 5.0e-4
  warmup: 0.1
  schedule: step  # x0.1 after two thirds of the epochs
  score_every: 1
  start_from: null
  shift: 0.0
  tilt: 0.0
  jitter: 0.0
  cast: 0.0
  erase: 0.0
  label_smoothing: 0.0
  margin: 0.3
  triplet_weight: 1.0
  region_weight: 1.0
