"""A study from nothing, with `--cores 16`: time, memory and disk.

Other arguments are passed on to Snakemake. Give a config by its full path.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd


def disk_used(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # a temporary file
                total += Path(parent, name).stat().st_size
    return total


def measure(checkout: Path, folder: Path, arguments: list[str]) -> None:
    command = [sys.executable, "-m", "lbmlib.cli", "run", "--cores", "16", *arguments]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    start, disk = time.perf_counter(), 0
    run = subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
    while not (ended := os.wait4(run.pid, os.WNOHANG))[0]:
        disk = max(disk, disk_used(folder))
        time.sleep(1)
    if ended[1]:
        raise SystemExit("the study failed")
    wall, usage = time.perf_counter() - start, ended[2]
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    idle = time.perf_counter() - start - wall
    [report] = (folder / "reports").iterdir()
    verdicts = pd.read_csv(report / "verdicts.csv")
    print(f"wall {wall:.0f} s; CPU {usage.ru_utime + usage.ru_stime:.0f} s")
    print(f"largest job {usage.ru_maxrss / 1000:.0f} MB; peak disk {disk / 1e9:.2f} GB")
    print(f"report {disk_used(report) / 1e6:.0f} MB; with nothing to do {idle:.1f} s")
    expected = (verdicts.verdict == verdicts.expected).sum()
    print(f"{expected} of {len(verdicts)} verdicts as expected")


parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
parser.add_argument("--checkout", type=Path, default=Path(__file__).parents[1], help="of lbmlib")
parser.add_argument("--keep", type=Path, help="a new folder, in which the study is left")
options, passed_on = parser.parse_known_args()
with tempfile.TemporaryDirectory() as scratch:
    if options.keep:
        options.keep.mkdir(parents=True)
    measure(options.checkout, options.keep or Path(scratch), passed_on)
