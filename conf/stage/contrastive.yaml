defaults:
  - /model@_global_.model: vami
  - /stages/vami@_global_.stages
  - common/schedule@_here_
  - _self_

name: contrastive
matching_weight: ${stages.${.name}.matching_weight}
pair_weight: ${stages.${.name}.pair_weight}
margin: ${stages.${.name}.margin}
positive_share: ${stages.${.name}.positive_share}
