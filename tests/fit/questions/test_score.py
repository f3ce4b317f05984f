"""The held-out log-likelihood."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from lbmlib import LatentBlockModel

COUNTS = [[1, 6], [5, 2], [9, 9]]


def test_it_is_the_mixture_over_row_groups(planted, tmp_path):
    x, *_ = planted("poisson", COUNTS, n=90)
    x[80:, ::2] = x[89] = np.nan
    model = LatentBlockModel(3, 2, "poisson").fit(x[:80])
    fit = model.to_dataset()
    means = fit["mean"].values[:, model.column_labels_]
    logs = np.nansum(stats.poisson.logpmf(x[80:, None], means), 2)
    expected = special.logsumexp(logs, 1, fit.pi.values).mean()
    assert model.score(x[80:]) == pytest.approx(expected, abs=0.01)
    model.save(tmp_path / "fit.nc")
    loaded = LatentBlockModel.load(tmp_path / "fit.nc")
    assert loaded.score(sparse.csr_array(x[80:])) == pytest.approx(model.score(x[80:]))


@pytest.mark.parametrize("law", ["poisson", "normal"])
def test_effects_and_covariates_score_nearly_as_the_true_model_does(law):
    rng, w, y = np.random.default_rng(0), np.arange(30) % 2, np.cos(np.arange(30.0))[None]
    blocks, columns = np.array([[0, 1.5], [1.5, 0]])[:, w], rng.normal(0, 0.5, 30)
    offset = rng.normal(0, 0.5, (600, 1)) if law == "normal" else np.zeros((600, 1))
    link, density = (
        (np.exp, stats.poisson.logpmf) if law == "poisson" else (np.array, stats.norm.logpdf)
    )
    u = blocks[np.arange(600) % 2] + columns + rng.normal(0, 0.5, (600, 1)) + offset
    x = getattr(rng, law)(link(u))
    effects, weights = np.polynomial.hermite_e.hermegauss(60)
    at = blocks[:, None] + columns + 0.5 * effects[:, None] + offset[500:, None, None]
    logs = density(x[500:, None, None], link(at)).sum(-1)
    true = special.logsumexp(logs, (1, 2), weights / weights.sum() / 2).mean()
    terms = [{"offset": part} if law == "normal" else {} for part in np.split(offset, [500])]
    model = LatentBlockModel(2, 2, "poisson" if law == "poisson" else "gaussian", True)
    assert model.fit(x[:500], **terms[0]).score(x[500:], **terms[1]) == pytest.approx(true, abs=0.2)
    with pytest.raises(ValueError, match="give the same for these rows"):
        model.score(x[500:], covariates={"y": y})


def test_a_grid_search_rejects_too_few_groups_and_far_too_many(planted):
    x, *_ = planted("poisson", COUNTS)
    grid = {"n_row_clusters": [1, 2, 3, 12], "n_column_clusters": [1, 2, 12]}
    search = GridSearchCV(LatentBlockModel(family="poisson"), grid, cv=3).fit(x)
    assert search.best_params_ == {"n_row_clusters": 3, "n_column_clusters": 2}
    assert np.array_equal(search.predict(x), search.best_estimator_.fit_predict(x))


def test_a_density_does_not_beat_a_probability_on_whole_numbers(planted):
    x, *_ = planted("bernoulli", [[0, 0.5], [1, 0.1]])
    grid = {"family": ["gaussian", "bernoulli"]}
    assert GridSearchCV(LatentBlockModel(2, 2), grid, cv=2).fit(x).best_index_ == 1


@pytest.mark.parametrize(("family", "corrected"), [("poisson", True), ("bernoulli", False)])
def test_a_first_count_in_an_empty_column_or_block_is_only_unlikely(planted, family, corrected):
    x, _, w = planted("bernoulli", [[0, 0.9], [0.6, 0.3]])
    empty = np.flatnonzero(w == 0)[0]
    x[:, empty] *= not corrected
    model, row = LatentBlockModel(2, 2, family, corrected).fit(x), x[x[:, w == 0].sum(1) == 0][:1]
    changed = row + (np.arange(40) == empty)
    assert 2 < model.score(row) - model.score(changed) < 12


def test_a_word_that_the_fit_never_saw_is_as_rare_as_one_cell_more():
    words = pd.DataFrame([["red", "red", "yes"], ["blue", "yes", "red"]] * 10)
    model = LatentBlockModel(2, 3, "categorical").fit(words)
    unseen, missing = (model.score([["red", "red", last]]) for last in ("green", None))
    assert unseen == pytest.approx(missing - np.log(61))


def test_an_impossible_value_and_an_unfitted_model_are_refused(planted):
    x, *_ = planted("poisson", COUNTS)
    with pytest.raises(ValueError, match="holds -"):
        LatentBlockModel(3, 2, "poisson").fit(x).score(-x)
    with pytest.raises(NotFittedError):
        LatentBlockModel().score(x)
