"""Where the costly results are kept: fits, probes and the fits of datasets.

Each is filed under its recipe, a digest of its design and of the code that makes it. So another
seed, config or version adds files beside them, and only `lbmlib clean` takes any away.
"""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

from lbmlib.io.owned import digest
from lbmlib.study.config import costs
from lbmlib.study.config.design import Design
from lbmlib.study.estimators import Source
from lbmlib.study.plan import Plan, files_read
from lbmlib.study.recipes import catalogue, code_of, code_of_function, recipe, refresh

# A cluster's jobs read the config again when they start, and any job may import edited code.
CHANGED = "the config or the code has changed since the run began; run again"


class Store:
    """Methods that take `wildcards` are a rule's input or params functions."""

    def __init__(self, plan: Plan, scripts: Path) -> None:
        self.plan, self.scripts = plan, scripts
        # By scenario and recipe, what one job fits: a design at one size.
        self.cells = {
            name: {self._recipe_of_fits(cell): cell for cell in design.cells()}
            for name, design in plan.designs.items()
        }

    def code(self, rule: str, *chosen: str) -> str:
        return code_of(self.scripts / f"{rule}.py", chosen)

    def _recipe_of_fits(self, cell: Design) -> str:
        code = [self.code("simulate"), self.code("fit", *cell.modules)]
        for name, source in cell.functions.items():
            try:
                code.append(code_of_function(*Source.parse(source)))
            except (ValueError, SyntaxError) as error:
                raise ValueError(f"estimators.{name}: {error}") from None
        return recipe(cell.to_json(), code)

    def _folder(self, scenario: str, recipe: str) -> Path:
        [(n, d)] = self.cells[scenario][recipe].sizes
        return self.plan.results / scenario / "fits" / f"{n}x{d}" / recipe

    def cell(self, wildcards: Any) -> Design:
        if wildcards.recipe not in self.cells[wildcards.scenario]:
            raise ValueError(CHANGED)
        return self.cells[wildcards.scenario][wildcards.recipe]

    def chunks(self, wildcards: Any) -> list[str]:
        """The files that cover a scenario's replicates, made of finished ones wherever possible."""
        design, files = self.plan.designs[wildcards.scenario], []
        for key, cell in self.cells[design.name].items():
            folder, [size] = self._folder(design.name, key), cell.sizes
            ranges = (path.stem.split("-") for path in folder.glob("[0-9]*-*[0-9].nc"))
            finished = [(int(a), int(b)) for a, b, *rest in ranges if (a + b).isdecimal()]
            length = costs.chunk_length(design, *size, self.plan.settings["chunk_size"])
            covering = cover(design.replicates_at(*size), length, finished)
            files += [f"{folder}/{start}-{stop}.nc" for start, stop in covering]
        return files

    def chunk(self, wildcards: Any) -> tuple[Design, int, int, int]:
        """A chunk's design, n, d and length."""
        cell = self.cell(wildcards)
        return cell, *cell.sizes[0], int(wildcards.stop) - int(wildcards.start)

    def probes(self, scenario: str) -> Path:
        names, design = self.plan.probes[scenario], self.plan.designs[scenario]
        key = recipe(design.for_probes().to_json(), names, self.code("probe", *names))
        return self.plan.results / scenario / "probes" / f"{key}.nc"

    def probed(self, wildcards: Any) -> Design:
        if self.probes(wildcards.scenario).stem != wildcards.recipe:
            raise ValueError(CHANGED)
        return self.plan.designs[wildcards.scenario].for_probes()

    def tables(self, name: str) -> list[Path]:
        return list(files_read(self.plan.datasets[name]).values())

    def _request(self, name: str) -> str:
        dataset, settings = self.plan.datasets[name], self.plan.settings
        own = {key: spec for key, spec in settings["families"].items() if key == dataset["family"]}
        return json.dumps(dataset | {"seed": settings["seed"], "families": own})

    @cached_property
    def _contents(self) -> dict[str, list[str]]:
        return {name: [*map(digest, self.tables(name))] for name in self.plan.datasets}

    def dataset(self, name: str) -> Path:
        """The folder of a dataset's fit."""
        key = recipe(
            self._request(name), self._contents[name], catalogue(), self.code("fit_dataset")
        )
        return self.plan.results / "datasets" / name / key

    def request(self, wildcards: Any) -> str:
        """A dataset's settings, as JSON."""
        if self.dataset(wildcards.dataset).name != wildcards.recipe:
            raise ValueError(CHANGED)
        return self._request(wildcards.dataset)

    def confirm(self, wildcards: Any) -> None:
        """Refuses to file a job's result under the recipe of code that has since been edited."""
        if not wildcards.get("recipe"):
            return
        refresh()
        if wildcards.get("dataset"):
            self.request(wildcards)
        elif not wildcards.get("size"):
            self.probed(wildcards)
        elif self._recipe_of_fits(self.cell(wildcards)) != wildcards.recipe:
            raise ValueError(CHANGED)

    def in_use(self) -> list[str]:
        """All that this plan reads, from the study's folder."""
        paths = [self._folder(name, key) for name, cells in self.cells.items() for key in cells]
        paths += [self.probes(name) for name, probes in self.plan.probes.items() if probes]
        paths += map(self.dataset, self.plan.datasets)
        return [path.relative_to(self.plan.results).as_posix() for path in paths]


def cover(count: int, length: int, finished: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Ranges that run from 0 to `count` or past it: finished ones, and new ones up to `length`."""
    longest = {start: stop for start, stop in sorted(finished) if start < stop}
    ranges, start = [], 0
    while start < count:
        following = min([count, *(other for other in longest if other > start)])
        ranges.append((start, longest.get(start, min(start + length, following))))
        start = ranges[-1][1]
    return ranges
