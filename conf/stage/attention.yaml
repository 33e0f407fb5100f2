defaults:
  - /model@_global_.model: vami
  - /stages/vami@_global_.stages
  - common/schedule@_here_
  - _self_

name: attention
evidence_weight: ${stages.${.name}.evidence_weight}
