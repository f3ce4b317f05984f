"""A study cut into jobs: chunks of replicates, and what makes each stale."""

import fcntl
import hashlib
import json
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from lbmlib.families.gaussian import Gaussian
from lbmlib.files import write_text
from lbmlib.inference.likelihood import log_likelihood
from lbmlib.model.parameters import Parameters
from lbmlib.study import costs
from lbmlib.study.design import Design

PACKAGE = Path(__file__).parents[1]

_SIMULATION = ["arrays.py", "families", "model/parameters.py", "model/simulation.py"]
_SIMULATION += ["study/design.py", "study/simulation.py"]
CODE = {
    "simulate": _SIMULATION,
    "fit": [*_SIMULATION, "inference", "study/estimation.py"],
    "probe": [*_SIMULATION, "inference", "model", "claims/probes"],
    "align": ["model/labels.py", "study/alignment.py"],
    "covariance": ["study/performance.py", "study/evidence.py"],
    "judge": ["model", "claims", "study/verdicts.py", "study/evidence.py"],
    "report": ["report"],
    "table": ["families", "inference", "tables", "estimator*", "report", "commands/fit.py"],
    "plan": ["families", "model", "study", "claims"],
}


@cache
def fingerprint(stage: str) -> str:
    """A hash of the code that a stage runs. Snakemake reruns a job when its params change."""
    digest = hashlib.sha256()
    for part in CODE[stage]:
        for path in sorted([*PACKAGE.glob(part), *PACKAGE.glob(f"{part}/**/*")]):
            if path.suffix in (".py", ".yaml", ".html"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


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

    def chunks(self, scenario: str) -> list[str]:
        """The files that cover a scenario's replicates, made of finished ones wherever possible."""
        design, files = self.designs[scenario], []
        for n, d in design.sizes:
            folder = self.results / scenario / "fits" / f"{n}x{d}"
            ranges = (path.stem.split("-") for path in folder.glob("[0-9]*-*[0-9].nc"))
            finished = dict(sorted((int(start), int(stop)) for start, stop in ranges))
            start, length = 0, costs.chunk_length(design, n, d, self.settings["chunk_size"])
            while start < design.replicates:
                following = min(
                    [design.replicates, *(other for other in finished if other > start)]
                )
                stop = finished.get(start, min(start + length, following))
                files.append(f"{folder}/{start}-{stop}.nc")
                start = stop
        return files

    def job(self, scenario: str, n: str = "", d: str = "", **_: str) -> str:
        """The design that a job with these wildcards is given."""
        design = self.designs[scenario]
        return (design.at(int(n), int(d)) if n else design).to_json()

    def dataset_job(self, name: str) -> str:
        dataset = self.settings["datasets"][name]
        own = {
            key: spec for key, spec in self.settings["families"].items() if key == dataset["family"]
        }
        return json.dumps(dataset | {"seed": self.settings["seed"], "families": own})

    def cost(
        self, scenario: str, n: str = "", d: str = "", start: str = "", stop: str = ""
    ) -> costs.Cost:
        """What a job with these wildcards may take."""
        design = self.designs[scenario]
        if not n:
            return costs.of_estimates(design)
        return costs.of_chunk(design, int(n), int(d), int(stop) - int(start))

    def probe_cost(self, scenario: str) -> costs.Cost:
        return costs.of_probes(self.designs[scenario])

    def begin(self) -> None:
        """Locks the study's folder, clears what a killed run left there, and records the plan.

        The lock lasts as long as this process, however that ends.
        """
        self.results.mkdir(parents=True, exist_ok=True)
        try:
            lock = os.open(self.results / ".lock", os.O_CREAT | os.O_WRONLY)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SystemExit(f"Another run of the study '{self.name}' is in progress.") from None
        for draft in self.results.rglob(".*.draft.*"):
            draft.unlink()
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
    key = repr([written, files, default.read_bytes(), fingerprint("plan")])
    cached = Path(".snakemake/plans", hashlib.sha256(key.encode()).hexdigest()[:32] + ".json")
    if not cached.exists():
        from lbmlib.study import loading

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
        costs.refuse_if_too_large(designs.values(), config.chunk_size, **config.limits.model_dump())
        write_text(cached, plan.to_json())
    return Plan.read(cached)
