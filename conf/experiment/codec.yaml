# @package _global_
# Train the same VAE to compress photographs, over a range of qualities.
defaults:
  - override /model: codec
  - override /data: photographs

_target_: whybrain.experiments.vae.train_vae
data:
  patches: true
  batch_size: 6
  mirror: true
