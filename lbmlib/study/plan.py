"""A study's checked config as plain data, and where its files go."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lbmlib.io.files import write_text
from lbmlib.io.yaml import parse_yaml, read_yaml
from lbmlib.study.config.design import Design
from lbmlib.study.recipes import catalogue, code_of, recipe

CACHE = Path(".snakemake", "lbmlib")


@dataclass(frozen=True)
class Plan:
    settings: dict[str, Any]  # the validated config
    designs: dict[str, Design]
    probes: dict[str, list[str]]  # by design, those that its statements read

    @classmethod
    def read(cls, path: Path) -> "Plan":
        """From its file, or from the folder of the study's results."""
        stored = json.loads((path / "study.json" if path.is_dir() else path).read_bytes())
        designs = [Design.from_json(json.dumps(design)) for design in stored["designs"]]
        by_name = {design.name: design for design in designs}
        return cls(stored["settings"], by_name, stored.get("probes", {}))

    def to_json(self, **more: Any) -> str:
        designs = [json.loads(design.to_json()) for design in self.designs.values()]
        whole = {"settings": self.settings, "designs": designs, "probes": self.probes}
        return json.dumps(whole | more, allow_nan=False)

    @property
    def name(self) -> str:
        return self.settings["study"]

    @property
    def datasets(self) -> dict[str, dict[str, Any]]:
        return self.settings["datasets"]

    @property
    def sweeps(self) -> dict[str, list[Design]]:
        """The designs of each scenario that has a sweep."""
        found: dict[str, list[Design]] = {}
        for design in self.designs.values():
            if design.point:
                found.setdefault(design.scenario, []).append(design)
        return found

    @property
    def results(self) -> Path:
        return Path("results", self.name)

    @property
    def reports(self) -> Path:
        return Path("reports", self.name)

    @property
    def logs(self) -> Path:
        return Path("logs", self.name)

    @property
    def work(self) -> Path:
        """Holds what only jobs read."""
        return self.results / ".work"

    @property
    def inputs(self) -> list[Path]:
        """The user's tables."""
        return [path for dataset in self.datasets.values() for path in files_read(dataset).values()]


def files_read(dataset: Mapping[str, Any]) -> dict[str, Path]:
    """The files that an entry of `datasets` names, by their key within it."""
    named = {key: dataset.get(key) for key in ("path", "offset")}
    named |= {f"covariates.{name}": path for name, path in dataset.get("covariates", {}).items()}
    values = (word.rpartition("=")[2] for word in dataset.get("options", []))
    named |= {f"options.{value}": value for value in values if Path(value).is_file()}
    return {key: Path(path) for key, path in named.items() if path is not None}


def load_plan(files: Sequence[Path], entries: Sequence[str], default: Path) -> Plan:
    """The plan for `--configfile FILES --config ENTRIES`, or a ValueError that says what is wrong.

    Checking families is slow, so plans are cached.
    """
    written = _as_written(files, entries, default)
    words = ["--configfile", *map(os.path.relpath, files)] if files else []
    words += ["--config", *entries] if entries else []
    key = recipe(written, words, code_of(Path(__file__)), catalogue())
    cached = CACHE / f"plan-{key}.json"
    if not cached.exists():
        write_text(cached, make_plan(written, shlex.join(words)).to_json())
    plan = Plan.read(cached)
    for name, dataset in plan.datasets.items():
        for key, path in files_read(dataset).items():
            if not path.is_file():
                raise ValueError(
                    f"datasets.{name}.{key}: there is no file '{path}'; "
                    "a relative path starts from the folder that you run in"
                )
    return plan


def make_plan(written: Mapping[str, Any], arguments: str = "") -> Plan:
    """Checks a config. `arguments` are the options that would run it again."""
    from lbmlib.study.claims.registry import probes_of, statements, why_not
    from lbmlib.study.config import costs, loading

    config = loading.validated(written)
    designs = loading.designs(config, statements())
    for name, scenario in config.scenarios.items():
        for listed in scenario.statements or []:
            # In a sweep, one value at which it applies is enough.
            reasons = [why_not(listed, design) for design in designs if design.scenario == name]
            if reasons and all(reasons):
                raise ValueError(
                    f"scenarios.{name}.statements: {listed} cannot be tested here, since "
                    f"{reasons[0]}. Take it off the list, or change the scenario."
                )
    limits = config.limits
    costs.refuse_if_too_large(designs, config.chunk_size, limits.memory_gb, limits.disk_gb)
    return Plan(
        config.model_dump(exclude={"scenarios"}) | {"arguments": arguments},
        {design.name: design for design in designs},
        {design.name: probes_of(design) for design in designs},
    )


def _as_written(files: Sequence[Path], entries: Sequence[str], default: Path) -> dict[str, Any]:
    """Each file over the one before, and the entries over them all."""
    written: Any = {}
    for file in files:
        written = _merged(written, _read(Path(os.path.relpath(file))))
    for entry in entries:
        key, _, value = entry.partition("=")
        written = _merged(written, {key: parse_yaml(value, f"--config {key}")})
    if files and files[-1].resolve() != default.resolve():
        written.setdefault("study", files[-1].stem)
    if written.keys() & {"scenarios", "datasets"}:
        return written
    base, own = read_yaml(default), written.get("families") or {}
    families = base.get("families", {}) | own if isinstance(own, dict) else own
    return base | written | {"families": families}


def _read(file: Path) -> dict[str, Any]:
    """A config, in which an estimator's module may be one that lies beside it."""
    written = read_yaml(file)
    if isinstance(functions := written.get("estimators"), dict) and file.parent != Path():
        for name, source in functions.items():
            top = re.split(r"[.:/]", str(source))[0]
            if top and ((file.parent / f"{top}.py").exists() or (file.parent / top).is_dir()):
                functions[name] = f"{file.parent}/{source}"
    return written


def _merged(old: Any, new: Any) -> Any:
    """As Snakemake merges configs: mappings key by key, and anything else replaced."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new
