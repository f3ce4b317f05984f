"""Recipes: hashes of the design and code that a result is made from, which say when it is stale.

They are kept beside the results, not in .snakemake, so a copied folder still knows its own state.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]

# A design carries its family whole, so the catalogue of built-in ones is not part of a fit.
_FIT = ["arrays.py", "families/*.py", "model/parameters.py", "model/simulation.py", "inference"]
_FIT += ["study/config/design.py", "study/stages/simulate.py", "study/stages/fit.py"]
_FIT += ["model/layout.py", "study/estimators"]
_MEASURES = ["study/stages/covariance.py", "study/evidence.py"]
CODE = {
    "fit": _FIT,
    "probe": [*_FIT, "model", "study/claims/probes"],
    "align": ["model/labels.py", "study/stages/align.py"],
    "covariance": _MEASURES,
    "judge": ["model", "study/claims", "study/verdicts.py", *_MEASURES],
    "report": ["display", "study/report"],
    "table": ["families", "model", "inference", "display", "fit", "commands/fit.py"],
    "plan": ["families", "model", "study"],
}


@cache
def code_of(stage: str) -> str:
    digest = hashlib.sha256()
    for part in CODE[stage]:
        for path in sorted([*PACKAGE.glob(part), *PACKAGE.glob(f"{part}/**/*")]):
            if path.suffix in (".py", ".yaml", ".html"):
                digest.update(path.read_bytes())
    return digest.hexdigest()


def recipe(stage: str, *ingredients: Any) -> str:
    """A hash of the code that a stage runs, and of what it is given."""
    return hashlib.sha256(json.dumps([code_of(stage), *ingredients]).encode()).hexdigest()[:16]


class Markers:
    """For each result, an empty file named by its recipe. A result without its marker is stale."""

    def __init__(self, recipes: Mapping[str, str]) -> None:
        self.paths = {
            result: f"{Path(result).parent}/.recipes/{Path(result).name}.recipe/{recipe}"
            for result, recipe in recipes.items()
        }

    def of(self, pattern: str) -> Callable[[Mapping[str, str]], str]:
        """A rule's input function: the marker of the result that the wildcards name."""
        return lambda wildcards: self.paths[pattern.format(**wildcards)]
