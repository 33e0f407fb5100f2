name: wandb
project: vehreid
entity: null
mode: auto  # online once you have logged in; or offline, online
log_images: false  # top matches and attention maps, which show your photos
log_model: false  # the model file, as an artifact
