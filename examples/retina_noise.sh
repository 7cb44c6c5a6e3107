#!/usr/bin/env bash
# What does noise do to a retina? See docs/studies/retina-noise.md. Further words go to the sweep.
set -euo pipefail

whybrain-train -m experiment=retina model.output_noise=0.3,2 model.input_noise=0.05,0.4,1.5 \
    out=runs/noise hydra/launcher=joblib "$@"
whybrain-evaluate checkpoint=runs/noise 'metrics=[information_bits,oriented_fraction,active_fraction]'
