# @package _global_
# model/vami.yaml and stages/vami.yaml are the paper's.
