"""What a run does to a study's folders before its first job, and after its last."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lbmlib.io import owned
from lbmlib.io.files import DRAFT, replacing, write_text
from lbmlib.study.plan import CACHE, Plan
from lbmlib.study.recipes import recipe
from lbmlib.study.running.upgrade import adopt_earlier_results

LOG_HEADER = "# lbmlib job:"
LOCK = ".lock"


def lock(results: Path) -> None:
    """Takes a study's folder for as long as this process lasts, however that ends."""
    results.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(
            os.open(results / LOCK, os.O_CREAT | os.O_WRONLY), fcntl.LOCK_EX | fcntl.LOCK_NB
        )
    except BlockingIOError:
        raise ValueError(f"Another run of the study '{results.name}' is in progress.") from None


def begin(plan: Plan, outputs: Iterable[str], logs: Iterable[str], in_use: list[str]) -> None:
    """Locks the study, refuses to overwrite anything of the user's, and records the plan.

    Snakemake deletes a job's `outputs` and `logs` before it runs, so they are checked here.
    `in_use` are the stored results that `lbmlib clean` is to keep.
    """
    lock(plan.results)
    adopt_earlier_results(plan)
    _refuse_inputs_that_are_results(plan)
    found = [log for log in map(Path, logs) if log.exists() and not _is_our_log(log)]
    for path in plan.results / "study.json", *map(Path, outputs):
        if not path.is_relative_to(plan.work):
            found += owned.obstacles(path.parent, [path.name])
    if found:
        raise owned.InTheWay(list(dict.fromkeys(found)))
    for draft in [*plan.results.rglob(f"{DRAFT}*"), *plan.reports.rglob(f"{DRAFT}*")]:
        shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)
    for name in plan.designs:
        if not plan.probes[name]:
            owned.withdraw(plan.results / name, "probes.nc")
    write_text(plan.work / "unfinished", recipe(plan.to_json()))
    with owned.publishing_file(plan.results / "study.json") as draft:
        write_text(draft, plan.to_json(in_use=in_use))


def finish(plan: Plan) -> None:
    (plan.work / "unfinished").unlink(missing_ok=True)


def _is_our_log(log: Path) -> bool:
    if not log.is_file():
        return False
    with log.open("rb") as file:
        return file.read(len(LOG_HEADER)) in (b"", LOG_HEADER.encode())


def _refuse_inputs_that_are_results(plan: Plan) -> None:
    roots = plan.results.resolve(), plan.reports.resolve()
    for path in plan.inputs:
        real = path.resolve()
        folders = [up for up in real.parents if any(map(up.is_relative_to, roots))]
        listed = any(real.relative_to(up).as_posix() in owned.written(up) for up in folders)
        if listed or real.is_relative_to(plan.work.resolve()):
            raise ValueError(
                f"{path} is an input, but this study would write over it: copy it elsewhere"
            )


class Stamps:
    """Inputs of the rules past the fits, which make Snakemake rerun what it has no true record of.

    A stamp lives with those records, so in a copied folder it is new, and newer than any result.
    """

    def __init__(self, plan: Plan, may_renew: bool) -> None:
        self.folder, self.may_renew = CACHE / "stamps" / plan.name, may_renew
        # A run of another config may have been killed between a job's end and the record of it.
        unfinished = plan.work / "unfinished"
        doubtful = unfinished.exists() and unfinished.read_text() != recipe(plan.to_json())
        self.study = self._stamp("study", doubtful)
        self.scenarios = {
            name: self._stamp(f"scenarios/{name}", doubtful)
            for name in [*plan.designs, *plan.sweeps]
        }
        # No rule lists the report's files, so Snakemake would not miss one.
        self.report = self._stamp("report", _lacks_a_file(plan.reports, "pages"))
        self.datasets = {}
        for name in plan.datasets:
            lacking = _lacks_a_file(plan.reports / "datasets" / name, "fit")
            self.datasets[name] = self._stamp(f"datasets/{name}", doubtful or lacking)

    def _stamp(self, name: str, renew: bool) -> Path:
        if (renew and self.may_renew) or not (self.folder / name).exists():
            with replacing(self.folder / name, durable=False) as draft:
                draft.write_text(secrets.token_hex(8))  # Snakemake compares the content too
        return self.folder / name

    def scenario(self, wildcards: Any) -> Path:
        return self.scenarios[wildcards.scenario]

    def dataset(self, wildcards: Any) -> Path:
        return self.datasets[wildcards.dataset]


def _lacks_a_file(folder: Path, author: str) -> bool:
    return any(not (folder / name).exists() for name in owned.written(folder, author))
