import pytest

import lbmlib

FAINT = {"mean": [[2.2, 2], [1.9, 2.4]], "sizes": None, "replicates": None}


def counts(design):
    return [design.replicates_at(*size) for size in design.sizes]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"replicates": 30}, [30, 30]),
        ({"replicates": 30, "smaller_replicates": 7}, [7, 30]),
        ({"replicates": 30, "smaller_replicates": 70}, [30, 30]),
        ({"replicates": 30, "smaller_replicates": 7, "top": {"replicates": 9}}, [9, 9]),
        ({"replicates": 30, "top": {"smaller_replicates": 9}}, [9, 30]),
        ({"replicates": None, "grid": True}, [1000] * 4),
    ],
)
def test_the_replicates_at_each_size(design_of, changes, expected):
    assert counts(design_of(**changes)) == expected


def test_an_easy_scenario_keeps_the_first_four_sizes(design_of):
    assert design_of(sizes=None).sizes == [(20, 20), (40, 40), (80, 80), (160, 160)]


def test_a_faint_scenario_goes_on_until_its_labels_are_recovered(design_of):
    design = design_of(**FAINT | {"replicates": 100})
    assert design.sizes[:5] == [(side, side) for side in (20, 40, 80, 160, 320)]
    side = design.sizes[-1][0]
    at_last, at_half = (
        sum(lbmlib.expected_mislabelled("poisson", design.theta(), n, n)) for n in (side, side / 2)
    )
    assert at_last < 0.001 < at_half


@pytest.mark.parametrize("limits", [{"path_cells": 1e8}, {"memory_gb": 1}, {"disk_gb": 1}])
def test_a_path_does_not_grow_past_the_limits(design_of, limits):
    faintest = FAINT | {"mean": [[2.1, 2], [1.95, 2.2]], "replicates": 20}
    assert design_of(**faintest).sizes[-1] > (5000, 5000)
    assert design_of({"limits": limits}, **faintest).sizes[-1] < (5000, 5000)
