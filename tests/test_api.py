"""The names that lbmlib exports: their types, their docstrings and the page made from those."""

import doctest
import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lbmlib

ROOT = Path(__file__).parents[1]
WRITER = runpy.run_path(str(ROOT / "docs/write_api_page.py"))


def test_importing_the_package_imports_none_of_its_parts():
    script = "import sys, lbmlib; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name for name in loaded if name.startswith(("lbmlib.", "numpy"))] == []
    assert {"LatentBlockModel", "as_table", "TableError"} <= set(dir(lbmlib))
    with pytest.raises(AttributeError, match="simulation"):
        lbmlib.simulation  # noqa: B018


def test_a_type_checker_sees_each_name_as_it_is(tmp_path):
    lines = [f"reveal_type(lbmlib.{name})" for name in lbmlib.__all__]
    program = "\n".join(["import lbmlib", *lines, "lbmlib.simulat"])
    options = ["--config-file=", "--no-site-packages", "--ignore-missing-imports"]
    options += ["--follow-imports=silent", f"--cache-dir={tmp_path}"]
    command = [sys.executable, "-m", "mypy", *options, "-c", program]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert len(re.findall(r'Revealed type is "(?:def|Overload)', said)) == len(lines), said
    assert 'has no attribute "simulat"' in said


@pytest.mark.parametrize("name", lbmlib.__all__)
def test_the_docstring_names_every_parameter(name):
    thing = getattr(lbmlib, name)
    sections = WRITER["sections"](inspect.getdoc(thing))
    assert sections[""] and ">>>" in sections.get("Examples", "")
    if inspect.isfunction(thing):
        assert sections.keys() & {"Returns", "Yields"}
    elif issubclass(thing, Exception):
        return
    heads = re.findall(r"^(\S.*?)(?: :.*)?$", sections["Parameters"], re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(heads))) == set(inspect.signature(thing).parameters)


@pytest.mark.parametrize("name", lbmlib.__all__)
def test_the_example_prints_what_it_shows(name, request, tmp_path, monkeypatch):
    thing = getattr(lbmlib, name)
    if "results/quick" in thing.__doc__:
        (tmp_path / "results").symlink_to(request.getfixturevalue("quick_study") / "results")
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    names = {"lbmlib": lbmlib, "np": np}
    for example in doctest.DocTestFinder().find(thing, name, module=False, globs=names):
        runner.run(example)
    assert runner.tries > 0 and runner.failures == 0


def test_the_api_page_is_the_docstrings():
    written = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert written == WRITER["page"](), "run: python docs/write_api_page.py"
