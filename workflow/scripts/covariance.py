"""Computes a scenario's covariances and performance measures."""

from pathlib import Path

from lbmlib.io.netcdf import open_lazily, save_result
from lbmlib.io.owned import publishing_file
from lbmlib.study.running.script import call
from lbmlib.study.stages.covariance import summarise


def main(estimates: Path, covariance: Path) -> None:
    measures = summarise(open_lazily(estimates, "estimates"))
    with publishing_file(covariance) as draft:
        save_result(measures, draft, "covariance")


call(main)
