backbone_lr: ${stages.${.name}.backbone_lr}
shift: ${stages.${.name}.shift}
tilt: ${stages.${.name}.tilt}
jitter: ${stages.${.name}.jitter}
cast: ${stages.${.name}.cast}
erase: ${stages.${.name}.erase}
label_smoothing: ${stages.${.name}.label_smoothing}
