# A deep Q-network, with defaults that suit its observations.
_target_: whybrain.training.dqn.recipe.Recipe
