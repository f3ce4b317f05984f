"""Published tables, which are other people's and so live outside the repository."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat
from sklearn.metrics import adjusted_rand_score

from lbmlib import LatentBlockModel, read_table

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = [
    pytest.mark.skipif(not DATA.is_dir(), reason=f"the published tables are not in {DATA}"),
    pytest.mark.parametrize("seed", range(3)),
]


def test_fungus_tree_beats_the_published_fit(seed):
    table = read_table(DATA / "fungus_tree.csv")
    assert LatentBlockModel(4, 4, "bernoulli", random_state=seed).fit(table).elbo_ >= -1526.7
    assert LatentBlockModel(family="bernoulli", random_state=seed).fit(table).icl_ > -1641.4833


def test_house_votes_with_missing_cells(seed):
    table = read_table(DATA / "housevotes.csv")
    model = LatentBlockModel(2, None, "bernoulli", random_state=seed).fit(table)
    fit, parties = model.to_dataset(), pd.read_csv(DATA / "housevotes_labels.csv")["Class"]
    assert fit.missing_cells == 392
    assert fit.row_memberships.sel(row="249").values == pytest.approx(fit.pi.values, abs=1e-3)
    assert adjusted_rand_score(parties, model.row_labels_) > 0.5


def test_classic3_with_degree_correction(seed):
    data = loadmat(DATA / "classic3.mat")
    model = LatentBlockModel(3, 3, "poisson", True, seed).fit(data["A"])
    assert adjusted_rand_score(data["labels"].ravel(), model.row_labels_) >= 0.95


def test_no_model_wins_by_the_errors_of_its_layers(seed):
    x = read_table(DATA / "tree_tree.csv").values
    x[np.random.default_rng(0).integers(10, size=x.shape) == 2] = np.nan
    assert LatentBlockModel(random_state=seed).fit(x).icl_ == pytest.approx(-2785, abs=5)
