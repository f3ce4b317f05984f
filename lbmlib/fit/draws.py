"""Draws of theta and of the labels, in a fit's dataset and out of it."""

import math
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from lbmlib.arrays import Array, Seed
from lbmlib.inference.uncertainty.posterior import Posterior
from lbmlib.model.labels import drawn_labels
from lbmlib.model.layout import Layout

SIDES = "row", "column"
MOST_LABELS = 2_000_000  # that are stored: a large table keeps those of a few draws only


class Draws(NamedTuple):
    pi: Array  # (count, g)
    rho: Array  # (count, m)
    alpha: Array  # (count, g, m, ...), in the fit's working units
    rows: Array  # labels (count, n)
    columns: Array  # (count, d)


def draw_variables(posterior: Posterior) -> dict[str, Any]:
    variables: dict[str, Any] = {
        "working_draws": (("draw", "working_parameter"), posterior.vectors)
    }
    if posterior.labels:
        spacing = math.ceil(sum(labels.size for labels in posterior.labels) / MOST_LABELS)
        variables["label_draw"] = "label_draw", np.arange(len(posterior.vectors))[::spacing]
        for side, labels in zip(SIDES, posterior.labels, strict=True):
            variables[f"{side}_label_draws"] = ("label_draw", side), labels[::spacing]
    return variables


def draws(dataset: xr.Dataset, count: int, rng: Seed = 0) -> Draws:
    """`count` of the stored draws, at random. They repeat only if there are too few.

    The sampler's labels come with their own theta. Otherwise labels are drawn from the memberships.
    """
    if "working_draws" not in dataset:
        raise ValueError("this fit was stored by version 0.1.0, which kept no draws: fit it again")
    rng, vectors = np.random.default_rng(rng), dataset["working_draws"].values
    if "label_draw" in dataset.coords:
        chosen = np.resize(rng.permutation(dataset.sizes["label_draw"]), count)
        vectors = vectors[dataset["label_draw"].values[chosen]]
        labels = [dataset[f"{side}_label_draws"].values[chosen].astype(int) for side in SIDES]
    else:
        vectors = vectors[np.resize(rng.permutation(len(vectors)), count)]
        labels = [drawn_labels(dataset[f"{side}_memberships"].values, count, rng) for side in SIDES]
    g, m, *shape = dataset["working_alpha"].shape
    return Draws(*Layout(g, m, tuple(shape)).split(vectors), *labels)
