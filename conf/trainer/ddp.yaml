# Share each batch among processes: one for each GPU, or two on a CPU (trainer.devices=N for others).
_target_: whybrain.training.settings.Training
devices: auto
