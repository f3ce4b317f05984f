"""A study from nothing, in a scratch folder: time, where the CPU goes, memory and disk.

Arguments are passed on to Snakemake.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from cases import timed

from lbmlib.study.claims.probes import probe
from lbmlib.study.claims.registry import probes_of
from lbmlib.study.config.design import Design
from lbmlib.study.plan import Plan
from lbmlib.study.stages.fit import fit_chunk
from lbmlib.study.stages.simulate import simulate_chunk

COMMAND = [sys.executable, "-m", "lbmlib.cli", "run", "--cores", "16", *sys.argv[1:]]
SAMPLED = 0.05  # of the replicates, timed again in this process


def disk_used(folder: Path) -> int:
    total = 0
    for file in folder.rglob("*.*"):
        with suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


def computing_seconds(design: Design) -> float:
    """Simulation and inference alone: no start-up, no file and no figure."""

    def chunk(cell: Design, count: int) -> None:
        fit_chunk(cell, simulate_chunk(cell, range(count)))

    count, probed = (
        max(int(SAMPLED * all), 2) for all in (design.replicates, design.probe_replicates)
    )
    shares: dict[Callable[[], object], float] = {
        partial(chunk, design.at(*size), count): count / design.replicates for size in design.sizes
    }
    if names := probes_of(design):
        shares[partial(probe, replace(design, probe_replicates=probed), names)] = (
            probed / design.probe_replicates
        )
    return sum(timed(work, runs=3)[0] / share for work, share in shares.items())


with tempfile.TemporaryDirectory() as scratch:
    folder, start, disk = Path(scratch), time.perf_counter(), 0
    run = subprocess.Popen(COMMAND, cwd=folder, stderr=subprocess.DEVNULL)
    while not (ended := os.wait4(run.pid, os.WNOHANG))[0]:
        disk = max(disk, disk_used(folder / "results"))
        time.sleep(1)
    if ended[1]:
        raise SystemExit("the study failed")
    wall, usage = time.perf_counter() - start, ended[2]
    subprocess.run(COMMAND, cwd=folder, capture_output=True, check=True)
    idle = time.perf_counter() - start - wall
    [results] = (folder / "results").iterdir()
    verdicts = pd.read_csv(folder / "reports" / results.name / "verdicts.csv")
    computing = sum(map(computing_seconds, Plan.read(results).designs.values()))

cpu = usage.ru_utime + usage.ru_stime
print(
    f"wall {wall:.0f} s; CPU {cpu:.0f} s, of which simulation and inference {computing / cpu:.0%}"
)
print(f"largest job {usage.ru_maxrss / 1000:.0f} MB; peak disk {disk / 1e9:.2f} GB")
print(f"with nothing to do {idle:.1f} s")
print(f"{(verdicts.verdict == verdicts.expected).sum()} of {len(verdicts)} verdicts as expected")
