"""A config file means what was typed in it."""

from pathlib import Path

import pytest

from lbmlib.study.plan import load_plan

DEFAULT = Path(__file__).parents[3] / "config/config.yaml"
BODY = "{family: poisson, pi: [1], rho: [1], mean: [[2]], sizes: [[025, 050]], grid: no}"


@pytest.fixture
def plan_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def plan(text, *entries, encoding="utf-8"):
        Path("mine.yaml").write_text(text, encoding=encoding)
        return load_plan([Path("mine.yaml")], entries, DEFAULT)

    return plan


def test_names_stay_text_and_numbers_are_decimal(plan_of):
    names = ["on", "2024_01", "007", "2024-01-05", "null", "1e3", "12"]
    scenarios = "".join(f"  {name}: {BODY}\n" for name in names)
    plan = plan_of(f"study: 010\nseed: 1e3\nscenarios:\n{scenarios}", encoding="utf-8-sig")
    assert list(plan.designs) == names
    assert (plan.name, plan.settings["seed"]) == ("010", 1000)
    assert plan.designs["on"].sizes == [(25, 50)] and not plan.designs["on"].grid


def test_the_command_line_is_read_alike_and_kept_for_the_rerun(plan_of):
    entries = "study=2024_01", f"seed={2**62 + 1}", "run=[on]"
    plan = plan_of(f"scenarios:\n  on: &a {BODY}\n  off: {{<<: *a, mean: [[3]]}}", *entries)
    assert (plan.name, plan.settings["seed"], list(plan.designs)) == ("2024_01", 2**62 + 1, ["on"])
    assert plan.settings["arguments"].endswith(f"--config study=2024_01 {entries[1]} 'run=[on]'")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"scenarios:\n  a: {BODY}\n  a: {BODY}", r"(?s)key 'a' is repeated.*line 3"),
        ("study:\nrun: []", "study: give it a name"),
        ("seed: 1.5\nrun: []", "seed: .*integer"),
        ("seed: true\nrun: []", "seed: "),
        ("seed: 1:30\nrun: []", "seed: "),
        ("? [a]\n: 1", "not valid YAML"),
        ("- a", "keys and values"),
    ],
)
def test_what_is_ambiguous_is_refused(plan_of, text, reason):
    with pytest.raises(ValueError, match=reason):
        plan_of(text)
