defaults:
  - /model@_global_.model: psa
  - /stages/psa@_global_.stages
  - common/schedule@_here_
  - common/pixels@_here_
  - _self_

name: psa
margin: ${stages.${.name}.margin}
triplet_weight: ${stages.${.name}.triplet_weight}
region_weight: ${stages.${.name}.region_weight}
