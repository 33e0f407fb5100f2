# Later entries override earlier ones.
defaults:
  - open_keys  # stage, stages, datasets and callbacks take new keys without "+"
  - _self_
  - model: ???
  - stage: contrastive  # chooses the model, and brings the stages that it needs
  - size: paper
  - optional size/by_model: ${model}_${size}
  - dataset: synthetic
  - optional variant: ${model}_${dataset}
  - loss: null  # a further one, such as arcface or circle
  - trainer: default
  - logger: wandb
  - ablation: null  # one row of a paper's table
  - experiment: null  # a whole table, or a recipe
  - optional size/by_experiment: ${experiment}_${size}
  - override hydra/job_logging: warnings
  - override hydra/help: vehreid

seed: 0  # of the weights and the batches; the data has dataset.seed
output_dir: null  # outputs/STAGE-KEY; in a sweep, the parent of the jobs' folders
cache_dir: ${oc.env:VEHREID_CACHE,${oc.env:XDG_CACHE_HOME,'~/.cache'}/vehreid}
retrain: []  # stages to train again although they are stored
keep: []  # stored stages to reuse although the code has changed
dry_run: false  # a few steps of each stage, then the time, memory and disk that the job needs
ablation: null

# Values that one group sets for another.
shared:
  val_fraction: 0.0  # sweeps hold vehicles out, unless the dataset has some set aside
  control_epochs: 365  # as many as VAMI's five stages have
  test_vehicles: 100  # of the built-in data; size=tiny overrules it

# What dataset=synthetic and dataset=lookalike render.
synthetic:
  train_vehicles: 300
  val_vehicles: 100
  test_vehicles: ${shared.test_vehicles}
  images_per_vehicle: 12
  image_size: 96

# The final scores. Plain ones are always given beside post-processed ones.
evaluation:
  protocol: null  # the dataset's own; or image_to_image, image_to_track, vehicleid, camera_free
  track_pooling: nearest  # or mean
  bootstrap: 1000
  seed: 0
  mirror: false
  camera_standardising: false
  query_expansion: false
  query_expansion_neighbours: 5
  rerank: false
  rerank_k1: 20
  rerank_k2: 6
  rerank_lambda: 0.3
  spatio_temporal: false
  spatio_temporal_weight: 0.25

# A job names and fills its own folder, so Hydra keeps only a sweep's bookkeeping.
hydra:
  output_subdir: null
  callbacks:
    save_sweep:
      _target_: vehreid.training.entry.sweeps.SaveSweep
  run:
    dir: .
  sweep:
    dir: ${expanduser:${cache_dir}}/sweeps/${now:%Y%m%d-%H%M%S-%f}
    subdir: .
