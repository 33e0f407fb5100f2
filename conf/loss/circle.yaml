# @package stage.losses.circle
_target_: pytorch_metric_learning.losses.CircleLoss
weight: 1.0
