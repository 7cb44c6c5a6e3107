# @package _global_
# One demonstration lets a deep Q-network solve a key-and-door task that it never solves alone.
_target_: whybrain.experiments.dqn.demonstration.learn_from_demonstration
