"""Quick versions of the benchmarks of the verdicts."""

import runpy
from pathlib import Path

import pytest

from lbmlib.study.claims import registry


def benchmark(name):
    return runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / f"{name}.py"))


MUTATIONS = benchmark("mutations")
# Where the first of the four families leaves the changed statement true, or costs more.
SCENARIOS = {"prop-4.6": ["poisson"], "cor-5.12": ["slow-drift"], "rem-5.3": [], "lem-C.1": []}


def test_every_statement_of_the_paper_has_a_mutation():
    paper = {id for id in registry.statements() if not id.startswith("beyond")}
    assert {each.statement for each in MUTATIONS["MUTATIONS"] if each.is_false} == paper


@pytest.mark.parametrize("mutation", MUTATIONS["MUTATIONS"], ids=lambda m: m.statement)
def test_a_changed_statement_is_contradicted_just_when_it_is_false(mutation):
    scenarios = SCENARIOS.get(mutation.statement, ["gaussian_known_variance"])
    assert any(MUTATIONS["contradicting"](mutation, scenarios, 400)) == mutation.is_false


def test_no_false_law_is_supported():
    found = benchmark("false_laws")["verdicts"](seed=0, replicates=10_000)
    assert [name for name, verdict in found.items() if verdict == "supported"] == ["true"]
    assert found["covariance × 1.3"] == "contradicted"


def test_random_scenarios_contradict_nothing_true_and_say_what_would_decide():
    battery = benchmark("true_theorems")
    for rows in battery["verdicts"](range(3, 60, 11), 1, replicates=60, probe_replicates=10):
        assert battery["wrong"](rows).empty
        undecided = rows[rows.verdict == "inconclusive"]
        assert ((undecided.needed_size != "") | (undecided.needed_replicates > 0)).all()
