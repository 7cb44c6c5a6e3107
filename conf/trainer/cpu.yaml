# Train in one process on the CPU in float32, even where there is a GPU.
_target_: whybrain.training.settings.Training
accelerator: cpu
precision: 32-true
devices: 1
