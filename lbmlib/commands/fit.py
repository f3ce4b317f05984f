"""Group the rows and columns of a table, and write the groups, intervals and a report."""

import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lbmlib.families import Family

READING = "layout", "header", "row_names", "absent", "decimal", "sheet", "variable", "drop"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, metavar="TABLE", help="CSV, TSV, xlsx, Matrix Market, npz or netCDF")
    add("--family", required=True, metavar="F", help="a name that `lbmlib families` lists")
    add("--out", required=True, type=Path, metavar="DIR", help="the folder to write to")
    add("--row-clusters", type=int, metavar="G", help="default: chosen by ICL")
    add("--column-clusters", type=int, metavar="M", help="default: chosen by ICL")
    add("--max-clusters", type=int, default=20, metavar="K", help="the most that ICL tries: 20")
    add("--seed", type=int, default=0, metavar="S", help="default: 0")
    add("--degree-corrected", action="store_true", help="an effect for each row and column")
    add("--constant", type=constant, action="append", default=[], metavar="NAME=VALUE",
        help="a constant of the family, such as trials=20")  # fmt: skip
    add("--configfile", metavar="F", help="a config with families of your own")
    add = parser.add_argument_group("reading, where the file does not settle it").add_argument
    add("--layout", choices=["wide", "long"], help="a matrix, or lines of row, column, value")
    add("--header", action=BooleanOptionalAction, help="the first line holds column names")
    add("--row-names", action=BooleanOptionalAction, help="the first column holds row names")
    add("--absent", choices=["zero", "missing"], help="the pairs that a long file does not list")
    add("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    add("--sheet", help="the sheet of a workbook")
    add("--variable", help="the array of a netCDF or npz file")
    add("--drop", action="extend", nargs="+", default=[], metavar="COLUMN",
        help="columns to leave out, by name or by position from 1")  # fmt: skip


def constant(text: str) -> tuple[str, float]:
    name, value = text.split("=")
    return name.strip(), float(value)


def main(options: Namespace) -> None:
    from lbmlib.families.categorical import Categorical
    from lbmlib.fit.estimator import LatentBlockModel
    from lbmlib.fit.folder import check_folder, write_folder
    from lbmlib.fit.tables import read_table
    from lbmlib.fit.trust import verdict

    if options.seed < 0:
        raise ValueError(f"--seed is a whole number from 0 up, not {options.seed}")
    family = _family(options)
    reading = {name: getattr(options, name) for name in READING}
    table = read_table(options.table, categorical=isinstance(family, Categorical), **reading)
    check_folder(options.out, options.table)
    encoding = sys.stdout.encoding or "utf-8"  # it may lack some letters of the names
    print(table.describe().encode(encoding, "backslashreplace").decode(encoding), flush=True)
    groups = options.row_clusters, options.column_clusters
    model = LatentBlockModel(
        *groups, family, options.degree_corrected, options.seed, options.max_clusters
    ).fit(table)
    write_folder(model, options.out, options.table.name)
    trust = verdict(model.to_dataset())
    print(
        f"\nFound {model.n_row_clusters_} x {model.n_column_clusters_} groups of rows and columns "
        f"(ELBO {model.elbo_:.2f}, ICL {model.icl_:.2f}).",
        f"Can the intervals be trusted? {trust.headline}",
        *trust.reasons,
        f"Report: {options.out / 'report.html'}",
        sep="\n",
    )


def _family(options: Namespace) -> "Family":
    from lbmlib.families import get_family

    name, constants = options.family.lower(), dict(options.constant)
    if not options.configfile:
        return get_family(name, **constants)
    from lbmlib.study.config.loading import checked_family, read_families

    own = read_families(options.configfile)
    spellings = {key.lower(): key for key in own} | {key: key for key in own}
    return checked_family(spellings.get(options.family, spellings.get(name, name)), own, constants)
