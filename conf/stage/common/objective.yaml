objective: ${stages.${.name}.objective}
matching_weight: ${stages.${.name}.matching_weight}
attribute_weight: ${stages.${.name}.attribute_weight}
