# `stage.KEY` is another spelling of `stages.NAME.KEY`. The values are in stages/.
epochs: ${stages.${.name}.epochs}
min_batches: ${stages.${.name}.min_batches}
batch_size: ${stages.${.name}.batch_size}
images_per_vehicle: ${stages.${.name}.images_per_vehicle}
lr: ${stages.${.name}.lr}
beta1: ${stages.${.name}.beta1}
weight_decay: ${stages.${.name}.weight_decay}
warmup: ${stages.${.name}.warmup}
schedule: ${stages.${.name}.schedule}
score_every: ${stages.${.name}.score_every}
start_from: ${stages.${.name}.start_from}
