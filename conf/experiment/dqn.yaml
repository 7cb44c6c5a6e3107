# @package _global_
# Teach a deep Q-network any Gymnasium task with discrete actions (env.id=), and read it like a brain.
defaults:
  - override /model: dqn

_target_: whybrain.experiments.dqn.training.train_dqn
