# @package _global_
# Learn ON and OFF centre-surround mosaics from images, noise and a budget of spikes.
defaults:
  - override /model: retina
  - override /data: scenes

_target_: whybrain.experiments.filters.training.train_filters
data:
  patches: true
  channels: 1
  contrast: unit_variance
  batch_size: 128
  exposure: linear
  downsample: auto
