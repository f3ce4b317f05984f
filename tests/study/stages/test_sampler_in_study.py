import numpy as np
import pytest

from lbmlib.study.claims.registry import judge_scenario
from lbmlib.study.in_memory import evidence_of
from lbmlib.study.report.figures.intervals import phase_diagram

FAINT = {"family": "bernoulli", "mean": [[0.72, 0.3], [0.35, 0.62]], "estimators": ["variational"]}


def test_the_sampler_covers_where_asymptotic_intervals_do_not(designs_of):
    grid = {"sizes": [[16, 16], [18, 18]], "grid": True, "statements": ["beyond-sampler"]}
    [design] = designs_of(**FAINT, **grid, replicates=40, sampler_replicates=30)
    evidence = evidence_of(design)
    sampler, robust = (evidence.along(f"{x}_covered", "variational") for x in ("sampler", "blocks"))
    assert np.isnan(sampler[:, 30:]).all()
    assert robust.mean() < 0.87 and 0.91 < sampler[:, :30].mean() < 0.99
    [check] = judge_scenario(evidence).itertuples()
    assert check.estimate == pytest.approx(0.95 - sampler[:, :30].mean())
    assert phase_diagram(evidence).panels[-1].title == "Gibbs sampler: coverage"


def test_it_is_refused_where_there_is_no_true_block_to_cover(designs_of):
    with pytest.raises(ValueError, match="sampler_replicates"):
        designs_of(**FAINT, fit_groups=[3, 2], sampler_replicates=5)
