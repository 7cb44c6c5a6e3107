# The same VAE with uniform posteriors, for small files of photographs.
_target_: whybrain.training.vae.VAELearner
levels: 8
posterior: uniform
qualities: [10, 90]
gist_units: 8
width: 48
polish_widths: [24, 32]
diffusion_widths: []
recolour: true
