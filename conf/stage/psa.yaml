defaults:
  - /model@_global_.model: psa
  - /stages/psa@_global_.stages
  - common/schedule@_here_
  - common/pixels@_here_
  - _self_

name: psa
backbone_lr: ${stages.${.name}.backbone_lr}
margin: ${stages.${.name}.margin}
region_weight: ${stages.${.name}.region_weight}
