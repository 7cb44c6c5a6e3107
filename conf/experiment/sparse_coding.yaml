# @package _global_
# Learn V1-like atoms that explain images with few active cells.
defaults:
  - override /model: sparse_coding
  - override /data: scenes

_target_: whybrain.experiments.filters.training.train_filters
data:
  patches: true
  channels: 1
  contrast: unit_variance
