"""A study cut into jobs: chunks of replicates, and the recipe of each result."""

import fcntl
import hashlib
import json
import os
import shlex
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from lbmlib.families.gaussian import Gaussian
from lbmlib.inference.likelihood.observed import log_likelihood
from lbmlib.io.files import write_text
from lbmlib.model.parameters import Parameters
from lbmlib.study.config import costs
from lbmlib.study.config.design import Design
from lbmlib.study.recipes import recipe


@dataclass(frozen=True)
class Plan:
    settings: dict[str, Any]  # the validated config
    designs: dict[str, Design]

    @classmethod
    def read(cls, path: Path) -> "Plan":
        """From its file, or from the folder of the study's results."""
        file = path / "study.json" if path.is_dir() else path
        settings, designs = json.loads(file.read_text(encoding="utf-8")).values()
        return cls(settings, {d["name"]: Design.from_json(json.dumps(d)) for d in designs})

    def to_json(self) -> str:
        designs = [json.loads(design.to_json()) for design in self.designs.values()]
        return json.dumps({"settings": self.settings, "designs": designs})

    @property
    def name(self) -> str:
        return self.settings["study"]

    @cached_property
    def results(self) -> Path:
        return Path("results", self.name)

    def chunk_folder(self, scenario: str, n: int, d: int, kind: str = "fits") -> Path:
        """Named by its recipe, so that chunks of another design or of other code are not found."""
        cell = self.designs[scenario].at(n, d).to_json()
        return self.results / scenario / kind / f"{n}x{d}" / recipe("fit", cell)

    def chunks(self, scenario: str) -> list[str]:
        """The files that cover a scenario's replicates, made of finished ones wherever possible."""
        design, files = self.designs[scenario], []
        for n, d in design.sizes:
            folder = self.chunk_folder(scenario, n, d)
            ranges = (path.stem.split("-") for path in folder.glob("[0-9]*-*[0-9].nc"))
            finished = dict(sorted((int(start), int(stop)) for start, stop in ranges))
            start, length = 0, costs.chunk_length(design, n, d, self.settings["chunk_size"])
            count = design.replicates_at(n, d)
            while start < count:
                following = min([count, *(other for other in finished if other > start)])
                stop = finished.get(start, min(start + length, following))
                files.append(f"{folder}/{start}-{stop}.nc")
                start = stop
        return files

    def chunk_job(self, scenario: str, n: str, d: str, recipe: str, **_: str) -> str:
        """The design that a job with these wildcards is given."""
        # A cluster's jobs read the config again when they start.
        if self.chunk_folder(scenario, int(n), int(d)).name != recipe:
            raise ValueError("the config or the code has changed since the run began; run again")
        return self.designs[scenario].at(int(n), int(d)).to_json()

    def dataset_job(self, name: str) -> str:
        dataset = self.settings["datasets"][name]
        own = {
            key: spec for key, spec in self.settings["families"].items() if key == dataset["family"]
        }
        return json.dumps(dataset | {"seed": self.settings["seed"], "families": own})

    def cost(
        self, scenario: str, n: str = "", d: str = "", start: str = "", stop: str = "", **_: str
    ) -> costs.Cost:
        """What a job with these wildcards may take."""
        design = self.designs[scenario]
        if not n:
            return costs.of_estimates(design)
        return costs.of_chunk(design, int(n), int(d), int(stop) - int(start))

    def probe_cost(self, scenario: str) -> costs.Cost:
        return costs.of_probes(self.designs[scenario])

    def recipes(self, probes_of: Callable[[Design], list[str]]) -> dict[str, str]:
        """By path, the recipe of each result past the chunks. Each includes those upstream."""
        found: dict[str, str] = {}
        checks, tables, reports = [], {}, f"reports/{self.name}"
        for name, design in self.designs.items():
            fits = [self.chunk_folder(name, *size).name for size in design.sizes]
            estimates = recipe("align", design.to_json(), fits)
            covariance = recipe("covariance", estimates)
            probes = recipe("probe", design.for_probes().to_json(), probes_of(design))
            checks.append(recipe("judge", covariance, probes))
            found |= {
                f"{self.results}/{name}/estimates.nc": estimates,
                f"{self.results}/{name}/covariance.nc": covariance,
                f"{self.results}/{name}/probes.nc": probes,
                f"{self.results}/{name}/checks.csv": checks[-1],
            }
        for name, dataset in self.settings["datasets"].items():
            if not Path(dataset["path"]).is_file():
                raise ValueError(
                    f"datasets.{name}.path: there is no file '{dataset['path']}'; "
                    "a relative path starts from the folder that you run in"
                )
            with Path(dataset["path"]).open("rb") as table:
                content = hashlib.file_digest(table, "sha256").hexdigest()
            tables[f"{reports}/datasets/{name}"] = recipe("table", self.dataset_job(name), content)
        verdicts = recipe("judge", checks, self.settings["seed"])
        found[f"{reports}/verdicts.csv"] = verdicts
        found[f"{reports}/figures"] = recipe("report", verdicts)
        found[f"{reports}/index.html"] = recipe(
            "report", verdicts, tables, self.settings["arguments"]
        )
        return found | tables

    def begin(self) -> None:
        """Locks the study's folder, clears drafts and stale chunks from it, and records the plan.

        The lock lasts as long as this process, however that ends.
        """
        self.results.mkdir(parents=True, exist_ok=True)
        try:
            lock = os.open(self.results / ".lock", os.O_CREAT | os.O_WRONLY)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SystemExit(f"Another run of the study '{self.name}' is in progress.") from None
        for draft in self.results.rglob(".*.draft.*"):
            draft.unlink(missing_ok=True)
        for name, design in self.designs.items():
            for size, kind in product(design.sizes, ("matrices", "fits")):
                current = self.chunk_folder(name, *size, kind)
                for stale in set(current.parent.glob("*/")) - {current}:
                    shutil.rmtree(stale)
        write_text(self.results / "study.json", self.to_json())
        if any("mle" in design.estimators for design in self.designs.values()):
            # Numba compiles here, once, instead of in every job of the first wave.
            log_likelihood([[0.0]], Gaussian(), Parameters([1], [1], [[[0, -1]]]), exact=False)


def load_plan(
    written: Mapping[str, Any], files: Sequence[Path], default: Path, statement_ids: Iterable[str]
) -> Plan:
    """The plan for a config read from `files`. Checking families is slow, so plans are cached."""
    written = dict(written)
    if files and Path(files[-1]).resolve() != default.resolve():
        written.setdefault("study", Path(files[-1]).stem)
    key = recipe("plan", repr([written, files, default.read_bytes()]))
    cached = Path(".snakemake/plans", f"{key}.json")
    if not cached.exists():
        from lbmlib.study.config import loading

        if not written.keys() & {"scenarios", "datasets"}:
            base = loading.read_yaml(default)
            own = written.get("families") or {}
            written = (
                base
                | written
                | {"families": base["families"] | own if isinstance(own, dict) else own}
            )
        config = loading.validated(written)
        designs = {design.name: design for design in loading.designs(config, statement_ids)}
        arguments = shlex.join(["--configfile", *map(os.path.relpath, files)]) if files else ""
        plan = Plan(config.model_dump(exclude={"scenarios"}) | {"arguments": arguments}, designs)
        limits = config.limits
        costs.refuse_if_too_large(
            designs.values(), config.chunk_size, limits.memory_gb, limits.disk_gb
        )
        write_text(cached, plan.to_json())
    return Plan.read(cached)
