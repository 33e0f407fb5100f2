# What every stage has. Its own file, and then size/, may change any of it.
min_batches: 1
images_per_vehicle: null
optimizer: adam  # or adamw, sgd, or {_target_: ...}
beta1: 0.9
weight_decay: 0.0
warmup: 0.0
schedule: constant  # or cosine, step
scheduler: null  # {_target_: ...}, in place of warmup and schedule
losses: {}  # further ones, each {_target_: ..., weight: ...}
score_every: 1
start_from: null
