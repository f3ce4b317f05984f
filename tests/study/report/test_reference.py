"""Whether a run reproduced the reference, and what is blamed when it did not."""

from dataclasses import replace

import pytest

from lbmlib.study.claims.registry import read_checks
from lbmlib.study.plan import Plan
from lbmlib.study.report.outcomes import as_shown
from lbmlib.study.report.pages import write_pages
from lbmlib.study.report.reference import reproduction, write_reference

BIAS = "statement == 'prop-3.1' and check == 'bias'"


@pytest.fixture(scope="module")
def run(quick_study, report, tmp_path_factory):
    """The verdicts, the plan, and the reference that they were recorded as."""
    folder, results = tmp_path_factory.mktemp("reference"), quick_study / "results/quick"
    write_reference(results, report, folder)
    assert "| thm-5.1† |" in (folder / "README.md").read_text(encoding="utf-8")
    return as_shown(read_checks(report / "checks.csv")), Plan.read(results), folder / "verdicts.csv"


def test_rounding_is_not_a_difference(run):
    verdicts, plan, recorded = run
    noisy = verdicts.estimate * (1 + 1e-5) + 1e-4 * verdicts.tolerance
    agrees, text, differing = reproduction(verdicts.assign(estimate=noisy), plan, recorded)
    assert agrees and not differing and f"all {len(verdicts)} checks" in text


@pytest.mark.parametrize("fault", ["number", "verdict", "absent"])
def test_a_check_that_differs_is_named_and_the_seed_is_not_blamed(run, fault):
    verdicts, plan, recorded = run
    changed, at = verdicts.copy(), verdicts.eval(BIAS)
    if fault == "number":
        changed.loc[at, "estimate"] += 0.15  # one and a half Monte Carlo errors
    elif fault == "verdict":
        changed.loc[at, "verdict"] = "contradicted"
    else:
        changed = changed[~at]
    agrees, text, [row] = reproduction(changed, plan, recorded)
    assert not agrees and "seed" not in text
    assert (row["statement"], row["scenario"], row["check"]) == ("prop-3.1", "bernoulli", "bias")


def test_another_seed_or_config_is_named_as_the_cause(run):
    verdicts, plan, recorded = run
    moved = verdicts.estimate.mask(verdicts.scenario == "bernoulli", 7)
    verdicts = verdicts.assign(estimate=moved)
    found = reproduction(verdicts, replace(plan, settings=plan.settings | {"seed": 2}), recorded)
    assert found.agrees and "has seed 2 and the reference has seed 1" in found.text
    designs = plan.designs | {"bernoulli": replace(plan.designs["bernoulli"], replicates=5)}
    found = reproduction(verdicts, replace(plan, designs=designs), recorded)
    assert found.agrees and found.text.endswith("reference's: bernoulli.")


def test_the_front_page_names_the_check(run, quick_study, report, tmp_path):
    checks = read_checks(report / "checks.csv")
    checks[~checks.eval(BIAS)].to_csv(tmp_path / "checks.csv", index=False)
    write_pages(quick_study / "results/quick", tmp_path, run[2])
    front = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert "did not reproduce" in front and "prop-3.1 bias" in front and "absent" in front
