"""The CPU seconds that compiling every kernel takes, in an empty cache."""

import os
import tempfile
import time

import numpy as np
from scipy import sparse

import lbmlib


def use_every_kernel() -> float:
    from lbmlib.model.inversion import Inversion

    start = time.process_time()
    family = lbmlib.get_family("poisson")
    theta = lbmlib.Parameters([0.5, 0.5], [0.5, 0.5], [[1.0, 0.0], [0.0, 0.7]])
    x, z, w = lbmlib.simulate(family, theta, 30, 30, rng=0)
    Inversion(family, theta.alpha).cells(z, w, np.full(x.shape, 0.5))  # type: ignore[arg-type]
    lbmlib.LatentBlockModel().fit(x).to_dataset()
    lbmlib.LatentBlockModel(2, 2, "poisson", True).fit(sparse.csr_array(x)).to_dataset()
    lbmlib.maximum_likelihood(x, family, 2, 2, rng=0)
    lbmlib.log_likelihood(x, family, theta, rng=0)
    return time.process_time() - start


with tempfile.TemporaryDirectory() as cache:
    os.environ["NUMBA_CACHE_DIR"] = cache  # lbmlib imports Numba only when it is first used
    print(f"{use_every_kernel() - use_every_kernel():.0f} s")
