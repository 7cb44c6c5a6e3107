# A hierarchical VAE with Gaussian posteriors.
_target_: whybrain.training.vae.VAELearner
