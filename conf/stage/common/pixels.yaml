# What a stage that reads images has too.
defaults: [training, _self_]

backbone_lr: 1.0e-4
shift: 0.0
tilt: 0.0
jitter: 0.0
cast: 0.0
erase: 0.0
augmentation: null  # {_target_: ...}, after those above
label_smoothing: 0.0
