# @package _global_
# Learn a hierarchical VAE whose top level keeps a texture's family, and whose lower levels keep the sample.
defaults:
  - override /model: vae
  - override /data: textures

_target_: whybrain.experiments.vae.train_vae
data:
  patches: true
  batch_size: 16
  mirror: true
