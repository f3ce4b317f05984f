"""What a fit of a file is asked to do, and the options that say so on a command line."""

from argparse import ArgumentError, ArgumentParser, BooleanOptionalAction
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Settings:
    """The settings of `LatentBlockModel` and of `read_table`, as plain data."""

    family: str = "auto"
    constants: Mapping[str, float | str] = field(default_factory=dict)  # a number, or "estimate"
    families: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # the user's own
    row_clusters: int | None = None
    column_clusters: int | None = None
    max_clusters: int = 20
    degree_corrected: bool | None = None
    seed: int = 0
    covariates: Mapping[str, str] = field(default_factory=dict)  # by name, each one's file
    offset: str | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)  # keywords of `read_table`

    def with_options(self, options: Sequence[str]) -> "Settings":
        """These settings, changed by options of `lbmlib fit` such as ["--drop", "id"]."""
        parser = ArgumentParser(exit_on_error=False, add_help=False)
        add_options(parser)
        try:
            parsed, unknown = parser.parse_known_args(options)
        except ArgumentError as error:
            raise ValueError(str(error)) from None
        if unknown:
            raise ValueError(f"'{unknown[0]}' is not an option that a dataset can take")
        return self.with_parsed(vars(parsed))

    def with_parsed(self, parsed: Mapping[str, Any]) -> "Settings":
        """These settings, changed by what a parser with `add_options` returned."""
        given = {name: value for name, value in parsed.items() if value is not None}
        return replace(
            self,
            constants={**self.constants, **dict(given.get("constant", []))},
            covariates={**self.covariates, **dict(given.get("covariate", []))},
            reading={**self.reading, **{name: given[name] for name in READING if name in given}},
            **{name: given[name] for name in MODEL if name in given},
        )


MODEL = ("family", "row_clusters", "column_clusters", "max_clusters", "degree_corrected", "seed",
         "offset")  # fmt: skip
READING = ("layout", "header", "row_names", "absent", "decimal", "encoding", "sheet", "variable",
           "drop", "long")  # fmt: skip


def add_options(parser: ArgumentParser) -> None:
    """An option that is not given is parsed as None, and leaves its setting as it was."""
    add = parser.add_argument
    add("--family", metavar="F", help="a name that `lbmlib families` lists; default: auto")
    add("--row-clusters", type=int, metavar="G", help="default: chosen by ICL")
    add("--column-clusters", type=int, metavar="M", help="default: chosen by ICL")
    add("--max-clusters", type=int, metavar="K", help="the most that ICL tries: 20")
    add("--seed", type=int, metavar="S", help="default: 0")
    add("--degree-corrected", action=BooleanOptionalAction,
        help="an effect for each row and column; default: chosen under auto")  # fmt: skip
    add("--constant", type=constant, action="append", metavar="NAME=VALUE",
        help="a constant of the family, such as trials=20 or shape=estimate")  # fmt: skip
    add("--covariate", type=named_file, action="append", metavar="NAME=FILE",
        help="a table of one value for each cell, row or column; repeatable")  # fmt: skip
    add("--offset", metavar="FILE", help="the same with a coefficient of 1, such as log effort")
    add = parser.add_argument_group("reading, where the file does not settle it").add_argument
    add("--layout", choices=["wide", "long"], help="a matrix, or lines of row, column, value")
    add("--header", action=BooleanOptionalAction, help="the first line holds column names")
    add("--row-names", action=BooleanOptionalAction, help="the first column holds row names")
    add("--absent", choices=["zero", "missing"], help="the pairs that a long file does not list")
    add("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    add("--long", nargs=3, metavar=("ROW", "COLUMN", "VALUE"),
        help="a long file's three columns, by name or by position from 1")  # fmt: skip
    add("--encoding", help="of text that is neither UTF-8 nor marked as UTF-16, such as cp1252")
    add("--sheet", help="the sheet of a workbook")
    add("--variable", help="the array of a netCDF or npz file")
    add("--drop", action="extend", nargs="+", metavar="COLUMN",
        help="columns to leave out, by name or by position from 1")  # fmt: skip


def constant(text: str) -> tuple[str, float | str]:
    name, value = map(str.strip, text.split("="))
    return name, value.lower() if value.lower() == "estimate" else float(value)


def named_file(text: str) -> tuple[str, str]:
    name, path = text.split("=", 1)
    return name.strip(), path
