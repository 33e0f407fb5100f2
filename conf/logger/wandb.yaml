wandb: true
project: null  # WANDB_PROJECT, or else vehreid
entity: null  # WANDB_ENTITY, or else your own
mode: auto  # online if you have logged in and W&B can be reached; or offline, online
log_images: false  # top matches and attention maps, which show your photos
log_model: false  # the model file, as an artifact
