pair_weight: ${stages.${.name}.pair_weight}
margin: ${stages.${.name}.margin}
positive_share: ${stages.${.name}.positive_share}
