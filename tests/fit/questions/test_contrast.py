"""Weighted sums of block means."""

from pathlib import Path

import numpy as np
import pytest

from lbmlib import LatentBlockModel

WEIGHTS = np.array([[1, -1], [-1, 2]])


@pytest.mark.parametrize("size", [16, 120])
def test_clear_groups_give_the_textbook_interval(planted, tmp_path, size):
    x, *_ = planted("poisson", [[2, 30], [20, 6]], size, size)
    model = LatentBlockModel(2, 2, "poisson").fit(x)
    blocks = [model.get_submatrix(i, x) for i in range(4)]
    means, variances = np.array([(b.mean(), b.mean() / b.size) for b in blocks]).T
    half = 1.96 * np.sqrt(WEIGHTS.ravel() ** 2 @ variances)
    estimate, low, high = found = model.contrast(WEIGHTS)
    assert estimate == pytest.approx(WEIGHTS.ravel() @ means)
    assert (estimate - low, high - estimate) == pytest.approx((half, half), rel=0.25)
    model.save(tmp_path / "fit.nc")
    assert LatentBlockModel.load(tmp_path / "fit.nc").contrast(WEIGHTS) == found


def test_the_levels_of_a_block_sum_to_one_with_no_doubt(planted):
    x, *_ = planted("poisson", [[0.3, 1.5], [1.5, 0.3]], 150, 100)
    model = LatentBlockModel(2, 2, "categorical").fit(x.clip(0, 2))
    weights = np.zeros((2, 2, 3))
    weights[1, 0] = 1
    assert model.contrast(weights) == pytest.approx((1, 1, 1), abs=1e-4)
    weights[1, 0, :2] = 0
    block = model.to_dataset().isel(row_group=1, column_group=0, level=2)
    expected = [float(block[name]) for name in ("mean", "mean_low", "mean_high")]
    assert model.contrast(weights) == pytest.approx(expected, abs=0.005)


def test_the_population_is_less_sure_than_its_sample(planted):
    x, *_ = planted("normal", [[0, 4], [4, 0]])
    x += np.random.default_rng(1).normal(size=(60, 1))
    model = LatentBlockModel(2, 2, "gaussian", True).fit(x)
    own, population = (model.contrast([[1, 0], [-1, 0]], flag) for flag in (False, True))
    assert own.estimate == population.estimate
    assert population.high - population.low > 2 * (own.high - own.low)


def test_refusals(planted):
    model = LatentBlockModel(2, 2, "poisson").fit(planted("poisson", [[1, 9], [6, 2]])[0])
    for weights in [1, -1], [[1, np.nan], [0, 0]]:
        with pytest.raises(ValueError, match=r"finite numbers of shape \(2, 2\)"):
            model.contrast(weights)
    old = LatentBlockModel.load(Path(__file__).parents[1] / "fit_v1.nc")
    for question in lambda: old.contrast(WEIGHTS), old.check_fit:
        with pytest.raises(ValueError, match="again"):
            question()
