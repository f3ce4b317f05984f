"""The quick study's report, as files and in a browser."""

import html
import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote, urldefrag

import pandas as pd
import pytest

from lbmlib.study.claims.registry import read_checks, statements
from lbmlib.study.report.outcomes import as_shown
from lbmlib.study.report.pages import write_pages

CHROMIUM = shutil.which("chromium")
# Loads each page in a frame of each width, and reports what a reader would meet there.
INSPECTOR = """<body><script>
const seen = [];
for (const page of PAGES) for (const width of [375, 860, 1280]) {
  const frame = document.body.appendChild(document.createElement("iframe"));
  frame.width = width;
  frame.onload = () => {
    const inner = frame.contentDocument, root = inner.documentElement;
    inner.querySelectorAll("details").forEach(details => details.open = true);
    seen.push({
      page, width, overflow: root.scrollWidth - root.clientWidth, text: inner.body.innerText,
      cut: [...inner.querySelectorAll("td, th")]
        .filter(cell => cell.getBoundingClientRect().right > root.clientWidth).length,
      flat: [...inner.querySelectorAll("mfrac")].filter(f => f.getBoundingClientRect().height < 15),
      network: frame.contentWindow.performance.getEntriesByType("resource")
        .map(entry => entry.name).filter(name => !/^(file|data):/.test(name)),
    });
    document.title = JSON.stringify(seen);
  };
  frame.src = page;
}
</script>"""


def test_the_table_of_verdicts_keeps_its_contract(report):
    verdicts = pd.read_csv(report / "verdicts.csv")
    assert (
        ",".join(verdicts)
        == "statement,scenario,check,estimate,low,high,tolerance,verdict,expected"
    )
    untested = set(statements()) - set(verdicts.statement)
    assert {id for id in untested if not id.startswith("beyond")} == {"cor-5.12"}
    assert not as_shown(read_checks(report / "checks.csv")).surprise.any()
    symmetric = verdicts.query("scenario == 'symmetric' and statement == 'thm-5.1'")
    found = symmetric.set_index("check").verdict
    assert (found["max form"], found["corrected: sum form"]) == ("contradicted", "supported")


def test_a_copy_of_the_folder_has_every_link_and_shows_every_figure(report, tmp_path):
    copy = shutil.copytree(report, tmp_path / "published")
    targets = set()
    for page in copy.rglob("*.html"):
        text = page.read_text(encoding="utf-8")
        for link in re.findall(r'(?:href|src)="(?!data:)([^"]*)"', text):
            path, anchor = urldefrag(link)
            targets.add(target := (page.parent / unquote(path or page.name)).resolve())
            assert target.is_file() and target.is_relative_to(copy), f"{page.name}: {link}"
            assert not anchor or f'id="{anchor}"' in target.read_text(encoding="utf-8")
    figures = list(copy.rglob("*.png"))
    assert len(figures) > 20
    for suffix in ".png", ".pdf", ".csv":
        assert {figure.with_suffix(suffix) for figure in figures} <= targets
    assert set(copy.glob("tables/*")) <= targets


def test_the_front_page_opens_with_the_findings_and_defines_its_terms(report):
    front = (report / "index.html").read_text(encoding="utf-8")
    opening, rest = front.split('<h2 id="model">')
    assert 3 <= opening.count("<li>") <= 10 and 2 <= opening.count("<img") <= 3
    assert "restated" in re.search("<li>.*Contradicted.*?</li>", opening, re.S)[0]
    assert re.findall("<dt>(.*?)</dt>", rest) == ["H1", "H2", "H3", "H4", "#Sym"]
    lines = (report / "findings.txt").read_text(encoding="utf-8").splitlines()
    assert len(lines) == opening.count("<li>")


def test_only_a_real_failure_looks_like_one(report):
    verdicts = as_shown(read_checks(report / "checks.csv"))
    contradicted = verdicts[verdicts.verdict == "contradicted"]
    assert (contradicted.role == "control").any()
    failures = contradicted[contradicted.role != "control"]
    front = (report / "index.html").read_text(encoding="utf-8")
    assert front.count("badge contradicted") == failures.statement.nunique()
    for name in "bernoulli", "symmetric":
        page = (report / f"scenarios/{name}.html").read_text(encoding="utf-8")
        assert page.count("badge contradicted") == (failures.scenario == name).sum()


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")
def test_pages_in_a_browser(report, tmp_path):
    pages = [page.as_uri() for page in report.rglob("*.html")]
    (inspector := tmp_path / "inspector.html").write_text(
        INSPECTOR.replace("PAGES", json.dumps(pages))
    )
    options = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    options += ["--disable-component-update", "--disable-sync", "--allow-file-access-from-files"]
    options += [f"--user-data-dir={tmp_path}", *["--no-sandbox"] * (os.geteuid() == 0)]
    dom = subprocess.check_output(
        [CHROMIUM, *options, "--dump-dom", inspector.as_uri()],
        stderr=subprocess.DEVNULL,
        timeout=120,
    )
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", dom.decode(), re.S)[1]))
    assert len(seen) == 3 * len(pages)
    for view in seen:
        assert (view["overflow"], view["network"], view["flat"]) == (0, [], []), view["page"]
        assert view["cut"] == 0, f"a table of {view['page']} scrolls sideways"
        assert not re.search(r"[\\$]", view["text"].replace("$1 or $2", "")), view["page"]
        if view["page"].endswith(("index.html", "bernoulli.html")):
            assert "<b>bold</b> costs $1 or $2" in view["text"]


@pytest.mark.parametrize(
    ("rows", "verdict", "said"),
    [
        ("statement == 'prop-3.1' and role == 'as stated'", "contradicted", "Proposition 3.1, "),
        ("role == 'control'", "supported", 'class="control missed"'),
    ],
)
def test_a_verdict_that_was_not_predicted_stands_out(
    rows, verdict, said, quick_study, report, tmp_path
):
    assert "nobody predicted" not in (report / "index.html").read_text(encoding="utf-8")
    checks = read_checks(report / "checks.csv")
    checks.loc[checks.eval(rows), "verdict"] = verdict
    checks.to_csv(tmp_path / "checks.csv", index=False)
    write_pages(quick_study / "results/quick", tmp_path)
    front = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert "nobody predicted" in front and 'class="surprise"' in front and said in front
    assert ("where the true parameter is symmetric" in front) == (verdict == "supported")
