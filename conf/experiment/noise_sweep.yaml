# @package _global_
# One figure of the best filter's shape against input and output noise.
defaults:
  - override /model: convolutional
  - override /data: scenes

_target_: whybrain.experiments.filters.sweep.noise_sweep
data:
  patches: true
  channels: 1
  contrast: unit_variance
