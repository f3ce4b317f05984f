"""Whether a family that the user named plainly does not fit, and which would."""

import numpy as np
import xarray as xr

from lbmlib.families.categorical import Categorical
from lbmlib.fit.candidates import Candidate, Values, suited
from lbmlib.fit.choice import Comparison, Sample, describe
from lbmlib.fit.fitting import Result
from lbmlib.inference.regression.model import Data, Model, Outliers
from lbmlib.inference.variational.search import Fit

# Rivals are fitted only where one of these signs shows, since that takes longer than a small fit.
MANY_BLOCKS, FEW_MEMBERS, SCATTER = 12, 5, 1.5
MARGIN = 20.0  # nats of ICL
GAIN_PER_CELL = 0.2  # nats: what Poisson loses on counts of 2.2 times its variance


def misfit(result: Result, dataset: xr.Dataset) -> str:
    """The reason and the mend, or nothing.

    The models of "auto" are fitted as one block, and from the fit's own groups. The family is
    wrong if one block does better than its groups, or if the same groups fit far better.
    """
    model, fit = result.model, result.fit
    if result.values_are or isinstance(model.family, Categorical) or not _is_suspect(dataset):
        return ""
    sample = Sample.of(result.data, np.random.default_rng(0), even_if_sparse=True)
    part, values = sample.taken_from(result.data), Values.of(result.data.x)
    own = Candidate(part, model.family, bool(model.effects))
    comparison = Comparison([own, *suited(part, values, None)])
    blocks = comparison.blocks
    comparison.offer(fit.rows[:, sample.rows], fit.columns[:, sample.columns], always=True)

    best, observed = comparison.ranked()[0], Values.of(part.x).observed
    if comparison.icl(best) > comparison.icl(0) + MARGIN + GAIN_PER_CELL * observed:
        return _advice(comparison.estimates[best].model, part, "fits these same groups far better")
    plain, own_best = max(blocks, key=lambda one: one.icl), max(comparison.icl(0), blocks[0].icl)
    if (aside := plain.model.outliers) and _in_stray_group(fit, sample, aside):
        return _advice(plain.model, part, "keeps a few wild cells from taking a group of their own")
    # A sample's ICL is too hard on groups that were chosen from the whole table.
    can_tell = sample.is_whole and fit.theta.groups != (1, 1)
    if can_tell and plain.icl > own_best + MARGIN:
        return _advice(plain.model, part, "fits better with no groups at all")
    return ""


def _in_stray_group(fit: Fit, sample: Sample, aside: Outliers) -> bool:
    """Whether the row or the column of any of these cells is in a tiny group."""
    places = sample.rows[aside.rows], sample.columns[aside.columns]
    sides = zip(fit.labels, places, strict=True)
    return any((np.bincount(z)[z[items]] < min(FEW_MEMBERS, z.size)).any() for z, items in sides)


def _is_suspect(dataset: xr.Dataset) -> bool:
    # Many blocks are a sign only if a search chose them.
    blocks = (
        dataset.sizes["row_group"] * dataset.sizes["column_group"] * (dataset.sizes["trial"] > 1)
    )
    sizes = [np.bincount(dataset.variables[f"{side}_labels"].values) for side in ("row", "column")]
    has_strays = any(side.size > 1 and side.min() < FEW_MEMBERS for side in sizes)
    names = "pooled_dispersion", "row_heterogeneity", "column_heterogeneity"
    scatter = [dataset.attrs[name] for name in names]
    has_constant_block = "variance" in dataset and bool(dataset["on_boundary"].any())
    return blocks >= MANY_BLOCKS or has_strays or has_constant_block or max(scatter) > SCATTER


def _advice(better: Model, data: Data, finding: str) -> str:
    family = better.family
    options = [f"--family {family.name}"]
    options += [f"--constant {name}=estimate" for name in family.estimated]
    if not family.estimated:
        options += [f"--constant {k}={v:g}" for k, v in getattr(family, "constants", {}).items()]
    options += ["--degree-corrected"] * bool(better.effects)
    has_outliers = bool(better.outliers and better.outliers.rows.size)
    # Only "auto" rescales columns and sets outliers aside.
    mend = (
        "--family auto"
        if better.units or has_outliers
        else f"--family auto, or {' '.join(options)}"
    )
    aside = ", with outliers set aside," * has_outliers
    return (
        f"This model does not suit the table: {describe(better, data)}{aside} {finding}. "
        f'Fit it again with {mend} (in Python, family="auto").'
    )
