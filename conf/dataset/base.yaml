root: null
viewpoints: null  # a file of viewpoint labels, which VAMI needs
val_fraction: ${shared.val_fraction}  # share of the training vehicles held out to pick the epoch
seed: 0  # draws the built-in vehicles, and any random split
