# @package _global_
# model/psa.yaml and stages/psa.yaml are the paper's.
