"""The stability of a large table's groups, which a part of it may stand for."""

import pytest

from lbmlib import LatentBlockModel
from lbmlib.fit import stability


@pytest.mark.parametrize("effects", [False, True])
@pytest.mark.parametrize(("mean", "runs"), [(2, [(140, 120)]), (1.2, [(140, 120), (700, 600)])])
def test_the_whole_table_is_run_if_a_part_hides_the_groups(
    planted, monkeypatch, mean, runs, effects
):
    x, shapes, run = (
        planted("poisson", [[1, mean], [mean, 1]], 700, 600)[0],
        [],
        stability._short_run,
    )
    monkeypatch.setattr(stability, "_short_run", lambda *a: shapes.append(a[0].shape) or run(*a))
    fit = LatentBlockModel(2, 2, "poisson", effects).fit(x).to_dataset()
    assert shapes == runs and min(fit.row_stability, fit.column_stability) > 0.95
