# What Hydra's launchers run under. A job writes its own folder, so Hydra writes and logs nothing.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  output_subdir: null
  sweep:
    subdir: .
