import os
import shutil
from pathlib import Path

import pytest

from lbmlib.study import recipes

SCRIPTS = Path(__file__).parents[2] / "workflow/scripts"
RULES = {
    "simulate": (),
    "fit": ("variational",),
    "align": (),
    "judge": (),
    "write_pages": (),
    "fit_dataset": (),
}


def forget():
    recipes._read[Path("absent")] = 0
    recipes.refresh()


@pytest.fixture
def package(tmp_path, monkeypatch, request):
    request.addfinalizer(forget)
    ignored = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(recipes.PACKAGE, tmp_path / "lbmlib", ignore=ignored)
    monkeypatch.setattr(recipes, "PACKAGE", copy)
    return copy


def test_an_edit_makes_stale_the_rules_that_run_it_and_no_others(package):
    def current():
        forget()
        return {rule: recipes.code_of(SCRIPTS / f"{rule}.py", RULES[rule]) for rule in RULES}

    before = current()
    for files, addition, stale in [
        (list(package.rglob("*.py")), '\n\n"""Prose."""  # and a comment', set()),
        (["io/netcdf.py"], "EDITED = 1", set(RULES)),
        (["study/estimators/variational.py"], "EDITED = 1", {"fit"}),
        (["study/estimators/mle.py", "cli.py", "study/estimators/choice.py"], "EDITED = 1", set()),
        (["inference/variational/selection.py"], "EDITED = 1", {"fit_dataset"}),
        (["study/stages/align.py"], "EDITED = 1", {"align"}),
        (["study/claims/statements/new.py"], "EDITED = 1", {"judge", "write_pages"}),
        (["display/templates/base.html"], "<p>", {"write_pages", "fit_dataset"}),
    ]:
        for name in files:
            with (package / name).open("a") as file:
                file.write(f"{addition}\n")
        after = current()
        assert {rule for rule in RULES if after[rule] != before[rule]} == stale, files[0]
        before = after


MODULE = """
import helper
STEPS = 3
def start(x): return helper.guess(x, STEPS)
def fit(x): return start(x)
def other(x): return x
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "matters"),
    [
        ("mine.py", "return x", "return 2 * x", False),
        ("mine.py", "STEPS = 3", "import scipy\nSTEPS = 3  # enough\ndef third(): pass", False),
        ("mine.py", "STEPS = 3", "STEPS = 4", True),
        ("mine.py", "guess(x,", "guess(x.T,", True),
        ("mine.py", "STEPS = 3", "STEPS = 3\nhelper.SCALE = 2", True),
        ("helper.py", "return x", "return -x", True),
    ],
)
def test_a_users_function_depends_on_what_it_uses(tmp_path, monkeypatch, file, old, new, matters):
    monkeypatch.chdir(tmp_path)
    forget()
    Path("mine.py").write_text(MODULE)
    Path("helper.py").write_text("def guess(x, steps): return x")
    before = recipes.code_of_function("", "mine", "fit")
    Path(file).write_text(Path(file).read_text().replace(old, new))
    os.utime(file, ns=(0, 0))
    recipes.refresh()
    assert (recipes.code_of_function("", "mine", "fit") != before) == matters
