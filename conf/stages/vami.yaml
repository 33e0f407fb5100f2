gr_pretrain: &paper
  epochs: 50
  min_batches: 1
  batch_size: 128
  images_per_vehicle: null
  lr: 2.0e-4
  beta1: 0.5
  weight_decay: 0.0
  warmup: 0.0
  schedule: constant
  score_every: 1
  start_from: null
fnet:
  <<: *paper
  epochs: 30
  backbone_lr: 1.0e-4  # if model.backbone.name is set
  shift: 0.0
  tilt: 0.0
  jitter: 0.0
  cast: 0.0
  erase: 0.0
  label_smoothing: 0.0
  pair_weight: 0.0  # for the single-view baselines
  margin: 1.0
  positive_share: 0.25
attention:
  <<: *paper
  epochs: 35
  evidence_weight: 0.0  # for experiment=multi_view
adversarial:
  <<: *paper
  epochs: 200
  objective: feature_matching  # or regular, l2
  matching_weight: 1.0
  attribute_weight: 1.0
contrastive:
  <<: *paper
  epochs: 50
  images_per_vehicle: 4
  objective: feature_matching  # or regular, l2
  matching_weight: 1.0
  attribute_weight: 1.0
  pair_weight: 30.0
  margin: 1.0
  positive_share: 0.25  # 10k positive to 30k negative pairs
