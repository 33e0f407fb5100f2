# @package stage.losses.arcface
_target_: pytorch_metric_learning.losses.ArcFaceLoss
weight: 1.0
