defaults:
  - /model@_global_.model: vami
  - /stages/vami@_global_.stages
  - common/schedule@_here_
  - common/pixels@_here_
  - common/pairs@_here_
  - _self_

name: fnet
