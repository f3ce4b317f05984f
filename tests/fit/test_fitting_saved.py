"""Saved fits, and new rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse, special, stats

from lbmlib import LatentBlockModel

RAYLEIGH = {
    "support": {"kind": "continuous", "low": 0},
    "natural_range": {"high": 0},
    "statistic": "x**2",
    "log_base": "log(x)",
    "log_partition": "-log(-2*alpha)",
}


@pytest.fixture
def answers():
    rows = [["red", "red", "yes", "no"], ["blue", "no", "red", "red"]] * 10
    return pd.DataFrame(rows, columns=list("abcd"))


def test_new_rows_follow_bayes_rule(planted):
    x, *_ = planted("poisson", [[1, 9], [2, 8]], n=90)
    x[80:, ::3] = x[89] = np.nan
    model = LatentBlockModel(2, 2, "poisson").fit(x[:80])
    fit = model.to_dataset()
    logs = stats.poisson.logpmf(x[80:, :, None, None], fit["mean"].values)
    scores = np.einsum("ijkl,jl->ik", np.nan_to_num(logs), model.column_memberships_)
    expected = special.softmax(scores + np.log(fit.pi.values), 1)
    assert model.predict_proba(x[80:]) == pytest.approx(expected)
    assert model.predict_proba(x[89:]) == pytest.approx(expected[-1:])
    assert model.predict_memberships(sparse.csr_array(x[80:])) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("law", "family", "corrected"),
    [
        ("poisson", "poisson", True),
        ("poisson", "categorical", False),
        ("normal", "gaussian", False),
        ("rayleigh", RAYLEIGH, False),
    ],
)
def test_a_loaded_fit_answers_alike(planted, tmp_path, law, family, corrected):
    x, *_ = planted(law, [[1, 4], [3, 1]])
    x[::9, ::4] = np.nan
    frame = pd.DataFrame(x, ["same"] * 60, [f"é{j}" for j in range(40)])
    model = LatentBlockModel(2, None, family, corrected, random_state=3).fit(frame)
    model.save(tmp_path / "fit.nc")
    loaded = LatentBlockModel.load(tmp_path / "fit.nc")
    xr.testing.assert_equal(loaded.to_dataset(), model.to_dataset())
    assert loaded.get_params() | {"family": family} == model.get_params()
    assert loaded.search_.equals(model.search_)
    assert loaded.predict_proba(frame.iloc[:, ::-1]) == pytest.approx(model.predict_proba(x))
    assert np.array_equal(loaded.predict(x), model.row_labels_)
    loaded.save_report(tmp_path / "report.html")


def test_words_keep_their_fitted_levels(answers, tmp_path):
    LatentBlockModel(2, 4, "categorical").fit(answers).save(tmp_path / "fit.nc")
    model = LatentBlockModel.load(tmp_path / "fit.nc")
    assert model.to_dataset().level.values.tolist() == ["blue", "no", "red", "yes"]
    assert model.predict([[None, None, "red", "red"]]) == 1
    assert model.predict([[None, None, "Y", "N"]]) == 0
    with pytest.raises(ValueError, match="column 'b' holds 'green'"):
        model.predict(answers.assign(b="green"))
    with pytest.raises(ValueError, match="Absent: 'a'; unknown: 'z'"):
        model.predict(answers.rename(columns={"a": "z"}))


def test_format_version_1_still_loads():
    """The file holds the Poisson fit at (2, 2) of np.kron([[1, 9], [6, 2]], np.ones((4, 3)))."""
    model = LatentBlockModel.load(Path(__file__).with_name("fit_v1.nc"))
    assert model.to_dataset()["mean"].values == pytest.approx(np.array([[1, 9], [6, 2]]))
    new = pd.DataFrame([[8, 9, 7, 0, 1, np.nan], [1, 2, 3, 5, 6, 7]], columns=list("fedcba"))
    assert model.predict(new).tolist() == [0, 1]
