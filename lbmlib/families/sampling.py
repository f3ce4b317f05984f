"""One draw at each of many alphas."""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families.base import Family
from lbmlib.families.categorical import Categorical
from lbmlib.families.one_parameter import OneParameterFamily
from lbmlib.families.tweedie import Tweedie

# Laws this many standard deviations apart may be mixed, which adds under 1% to a variance.
NEAR = 0.2


def sample_each(family: Family, alpha: Array, rng: np.random.Generator) -> Array:
    """From alphas (..., *family.shape), cells (...). For every family but the Gaussian."""
    if isinstance(family, Categorical):
        odds = np.exp(np.moveaxis(alpha, -1, 0), order="C").cumsum(0)  # the first level's are 1
        place = rng.random(odds.shape[1:]) * (1 + odds[-1]) - 1
        return np.array(family.levels)[(place > 0) + (place > odds[:-1]).sum(0)]
    assert isinstance(family, OneParameterFamily)
    flat = alpha.ravel()
    if family.takes_degree_correction:  # counts whose variance is their mean
        cells = rng.poisson(family.mean(flat))
    elif family.definition["sampler"] or isinstance(family, Tweedie):
        cells = family.sample(flat, flat.size, rng)
    else:
        cells = _from_near_laws(family, flat, rng)
    return np.asarray(cells, float).reshape(alpha.shape)


def _from_near_laws(family: OneParameterFamily, alpha: Array, rng: np.random.Generator) -> Array:
    """Tabulating a law is slow, so a cell takes one of two near laws, in a mix of the right mean.

    Alphas are binned by the distance sqrt(d alpha d mean), and a bin's two ends are its laws.
    """
    distinct, which = np.unique(alpha, return_inverse=True)
    means = family.mean(distinct)
    gaps = np.sqrt(np.abs(np.diff(distinct) * np.diff(means)))
    bins = np.append(0, gaps.cumsum()) // NEAR
    ends = np.flatnonzero(np.diff(bins, append=np.inf))
    laws = np.column_stack([np.append(0, ends[:-1] + 1), ends])  # (bins, 2), in `distinct`
    own = ends.searchsorted(which)
    low, high = means[laws[own]].T
    chosen = 2 * own + (rng.random(alpha.size) * (high - low) < means[which] - low)
    counts = np.bincount(chosen, minlength=laws.size)
    pairs = zip(distinct[laws.ravel()], counts, strict=True)
    cells = np.empty(alpha.size)
    cells[np.argsort(chosen, kind="stable")] = np.concatenate(
        [family.sample(one, count, rng) for one, count in pairs if count]
    )
    return cells
