# @package _global_
defaults: [multi_view_paper, multi_view_networks]
