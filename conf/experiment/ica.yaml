# @package _global_
# Learn V1-like filters as the independent components of images.
defaults:
  - override /model: ica
  - override /data: scenes

_target_: whybrain.experiments.filters.training.train_filters
data:
  patches: true
  channels: 1
  contrast: unit_variance
  batch_size: 512
