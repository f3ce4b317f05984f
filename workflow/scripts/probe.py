"""Measures what the statements need from a scenario's matrices themselves."""

from pathlib import Path

from lbmlib.io.netcdf import save_result
from lbmlib.study.claims.probes import probe
from lbmlib.study.config.design import Design
from lbmlib.study.running.script import call


def main(design: str, names: list[str], probes: Path) -> None:
    save_result(probe(Design.from_json(design), names), probes, "probes")


call(main)
