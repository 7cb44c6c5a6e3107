# @package _global_
# Learn the linear filters that send the most information, beside the closed-form optimum.
defaults:
  - override /model: linear
  - override /data: scenes

_target_: whybrain.experiments.filters.training.train_filters
data:
  patches: true
  channels: 1
  contrast: unit_variance
