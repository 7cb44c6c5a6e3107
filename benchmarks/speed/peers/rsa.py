"""RSA with rsatoolbox."""

import io
from contextlib import redirect_stderr

import numpy as np
import rsatoolbox

PEER_NAMES = {
    "spearman": "spearman",
    "pearson": "corr",
    "cosine": "cosine",
    "tau_a": "tau-a",
    "rho_a": "rho-a",
    "whitened_pearson": "corr_cov",
    "whitened_cosine": "cosine_cov",
}
NEAREST = PEER_NAMES | {"cka": "cosine_cov", "procrustes": "bures"}  # its CKA is not debiased


def rdm(responses):
    return rsatoolbox.rdm.calc_rdm(rsatoolbox.data.Dataset(responses), "correlation").get_matrices()[0]


def bootstrap(models, subjects, comparison, n_resamples):
    if comparison == "procrustes":  # eval_bootstrap does not take it, so this is the loop that a user writes
        rng = np.random.default_rng(0)
        for _ in range(n_resamples):
            who, what = (rng.integers(n, size=n) for n in subjects.shape[:2])
            pair = (rsatoolbox.rdm.RDMs(x[:, what][:, :, what]) for x in (models, subjects[who]))
            rsatoolbox.rdm.compare(*pair, NEAREST[comparison])
        return
    fixed = [rsatoolbox.model.ModelFixed(str(i), rsatoolbox.rdm.RDMs(x[None])) for i, x in enumerate(models)]
    data = rsatoolbox.rdm.RDMs(subjects)
    with redirect_stderr(io.StringIO()):  # its progress bar
        rsatoolbox.inference.eval_bootstrap(fixed, data, method=NEAREST[comparison], N=n_resamples)


def scores(models, subjects):
    return rsatoolbox.rdm.compare(*map(rsatoolbox.rdm.RDMs, (models, subjects)), "spearman").mean(1)
