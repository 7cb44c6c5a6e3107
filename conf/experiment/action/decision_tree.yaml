# @package _global_
# State and reward prediction errors in Gläscher's task.
_target_: whybrain.experiments.action.model_based.decision_tree
