shift: ${stages.${.name}.shift}
jitter: ${stages.${.name}.jitter}
erase: ${stages.${.name}.erase}
label_smoothing: ${stages.${.name}.label_smoothing}
