"""The docs' examples run, and their links and lists are current."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from lbmlib.families.catalogue import built_in
from lbmlib.families.formula import FUNCTIONS
from lbmlib.study.claims.registry import judge_scenario, statements
from lbmlib.study.config import loading
from lbmlib.study.evidence import Evidence
from lbmlib.study.in_memory import evidence_of
from lbmlib.study.report.outcomes import as_shown

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", ROOT / "reports/reference/README.md", *ROOT.glob("docs/*.md")]
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", sorted(page for page in PAGES if blocks(page, "python")))
def test_python_examples_run(page, quick_study, tmp_path, monkeypatch, capsys):
    (tmp_path / "results").symlink_to(quick_study / "results")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), names := {})
    if "PAGE" in names:
        [check] = names["PAGE"].statements[0].checks(Evidence.read(Path("results/quick/bernoulli")))
        assert check.band.estimate[-1] < check.tolerance
    elif "cultivars" in names:  # what the walk through a fit says of its output
        found, means = names["cultivars"], names["flavanoids"]["mean"]
        assert found.shape == (3, 3) and found.max(axis=1).sum() > 0.9 * 178
        assert (means.max(), means.min()) == pytest.approx((0.8, -1.3), abs=0.15)
    else:
        assert capsys.readouterr().out


def test_the_example_config_and_the_shipped_ones_are_accepted():
    [example] = blocks("docs/families.md", "yaml")
    for text, count in (example, 1), ((ROOT / "config/config.yaml").read_bytes(), 31):
        assert len(loading.designs(loading.validated(yaml.safe_load(text)), statements())) == count
    assert loading.validated(loading.read_yaml(ROOT / "config/full.yaml")).replicates > 1000


def test_the_walk_through_a_study_reads_what_the_study_gives():
    [config] = blocks("docs/first-study.md", "yaml")
    [design] = loading.designs(loading.validated(yaml.safe_load(config)), statements())
    found = as_shown(judge_scenario(evidence_of(design)))
    row = r"^\| (\S+) (.*?) \| (\w+) \| (\S+) \(.*?\) \| (\S+) \|"
    quoted = re.findall(row, PAGES["docs/first-study.md"], re.MULTILINE)
    assert len(quoted) == 3
    for statement, check, word, estimate, tolerance in quoted:
        [seen] = found[(found.statement == statement) & found.check.str.startswith(check)].iloc
        assert seen.word == word
        expected = float(estimate), float(tolerance)
        assert (seen.estimate, seen.tolerance) == pytest.approx(expected, abs=0.01)


def test_the_architecture_names_what_exists():
    for table in re.split(r"\n\| In `", PAGES["docs/architecture.md"])[1:]:
        folder, cells = (
            table.split("`")[0],
            re.findall(r"^\| (`.*?) \|", table.split("\n\n")[0], re.M),
        )
        for first, *others in (re.findall("`(.*?)`", cell) for cell in cells):
            assert (path := ROOT / folder / first).exists(), first
            for name in others:
                assert (path.parent / name).exists() or (ROOT / folder / name).exists(), name


def test_the_config_page_is_the_schemas():
    written = subprocess.check_output([sys.executable, ROOT / "docs/write_config_page.py"])
    assert written.decode() == PAGES["docs/config.md"]


def test_every_family_and_function_is_documented():
    assert {*built_in(), *FUNCTIONS} <= set(re.findall(r"\w+", PAGES["docs/families.md"]))


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_records_every_statement():
    verdicts = pd.read_csv(ROOT / "reports/reference/verdicts.csv")
    assert set(verdicts.statement) == set(statements())


@pytest.mark.parametrize("page", sorted(PAGES))
def test_the_commands_that_give_the_figures_exist(page):
    for script, options in re.findall(r"`python\s+(benchmarks/\S+\.py)([^`]*)`", PAGES[page]):
        source = (ROOT / script).read_text(encoding="utf-8")
        assert all(f'"{option}"' in source for option in re.findall(r"--[\w-]+", options)), script
