defaults:
  - /model@_global_.model: vami
  - /stages/vami@_global_.stages
  - common/schedule@_here_
  - common/objective@_here_
  - _self_

name: adversarial
