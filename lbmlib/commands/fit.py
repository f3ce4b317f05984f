"""Group the rows and columns of a table, and write the groups, intervals and a report."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from lbmlib.fit.settings import Settings, add_options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, metavar="TABLE", help="text, xlsx, Parquet, mtx, npz or netCDF")
    add("--out", required=True, type=Path, metavar="DIR", help="the folder to write to")
    add("--configfile", metavar="F", help="a config with families of your own")
    add_options(parser)


def main(options: Namespace) -> None:
    from lbmlib.fit.from_file import fit_file

    families = {}
    if options.configfile:
        from lbmlib.study.config.loading import read_families

        families = {name: s.model_dump() for name, s in read_families(options.configfile).items()}
    settings = Settings(families=families).with_parsed(vars(options))
    fit_file(options.table, options.out, settings, _say)


def _say(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"  # it may lack some letters of the names
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
