"""From a table's file to a folder of results: what `lbmlib fit` and the workflow both run."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from lbmlib.families import Family, get_family
from lbmlib.families.catalogue import define_family
from lbmlib.families.categorical import Categorical
from lbmlib.fit.candidates import in_numbers_or_words
from lbmlib.fit.explanation import about_coefficients, about_model, at_limit
from lbmlib.fit.folder import check_folder, write_folder
from lbmlib.fit.report.agreement import about_check
from lbmlib.fit.report.words import Wording, about_groups
from lbmlib.fit.settings import Settings
from lbmlib.fit.table_model import AUTO, TableModel
from lbmlib.fit.tables import Table, TableError, as_table, read_table
from lbmlib.fit.trust import verdict
from lbmlib.io.files import PathLike

ALIKE = "encoding", "decimal", "header", "row_names"  # options that hold for covariates' files too


def fit_file(
    path: PathLike, folder: PathLike, settings: Settings, say: Callable[[str], None] = print
) -> TableModel:
    """Reads the table at `path`, fits it, and writes the five files of a fit to `folder`.

    `say` is told what was read and then what was found. Bad input raises a ValueError, and
    leaves the folder as it was.
    """
    path, folder = Path(path), Path(folder)
    if settings.seed < 0:
        raise ValueError(f"--seed is a whole number from 0 up, not {settings.seed}")
    family = _family(settings)
    table = _table(path, family, settings)
    shape = table.values.shape
    covariates = {
        name: _term(file, name, shape, settings) for name, file in settings.covariates.items()
    }
    offset = _term(settings.offset, "offset", shape, settings) if settings.offset else None
    files = [path, *settings.covariates.values(), *filter(None, [settings.offset])]
    check_folder(folder, [Path(str(file)) for file in files])
    say(table.describe())
    model = TableModel(
        settings.row_clusters,
        settings.column_clusters,
        family or AUTO,
        settings.degree_corrected,
        settings.seed,
        settings.max_clusters,
    ).fit(table, covariates=covariates, offset=offset)
    write_folder(model, folder, path.name)
    say(f"\n{_summary(model)}\nReport: {folder / 'report.html'}")
    return model


def _family(settings: Settings) -> Family | None:
    """The family of that name, in any letter case. None is to be chosen."""
    spellings = {name.lower(): name for name in settings.families}
    name = settings.family
    if name not in settings.families:
        name = spellings.get(name.lower(), name.lower())
    if name in settings.families:
        return define_family(name, settings.families[name], settings.constants)
    if name == AUTO and settings.constants:
        raise ValueError("a constant belongs to a family: name it with --family")
    return None if name == AUTO else get_family(name, **settings.constants)


def _table(path: Path, family: Family | None, settings: Settings) -> Table:
    def read(categorical: bool) -> Table:
        return read_table(path, categorical=categorical, **settings.reading)

    return read(isinstance(family, Categorical)) if family else in_numbers_or_words(read)


def _term(path: str, name: str, shape: tuple[int, int], settings: Settings) -> Table:
    """A file shaped like the table, or its column `name`, with a line for each row or column."""
    shared = {key: settings.reading[key] for key in ALIKE if key in settings.reading}
    term = _column(path, name, shared) or read_table(path, **shared)
    if term.values.shape == (shape[1], 1) != (shape[0], 1):
        return Table(term.values.T, None, term.row_names)
    return term


def _column(path: str, name: str, options: dict[str, Any]) -> Table | None:
    """The column of that name, if there is one. The file's other columns may hold words."""
    with suppress(TableError):
        options = options | {"header": True, "layout": "wide"}
        text = read_table(path, categorical=True, **options)
        names = [] if text.column_names is None else text.column_names.tolist()
        if name in names:
            values = text.values[:, [names.index(name)]]
            if text.levels:
                words = np.array([*text.levels, ""], object)
                values = as_table(words[np.nan_to_num(values, nan=-1).astype(int)]).values
            return Table(values, text.row_names)
    return None


def _summary(model: TableModel) -> str:
    fit = model.to_dataset()
    trust, found = verdict(fit), "Stopped at" if at_limit(fit) else "Found"
    lines = [
        f"{found} {model.n_row_clusters_} x {model.n_column_clusters_} groups of rows and columns "
        f"(ELBO {model.elbo_:.2f}, ICL {model.icl_:.2f}).",
        *about_groups(fit, Wording.of(model._result)),
        *about_coefficients(fit),
        *about_model(fit),
        f"Can the intervals be trusted? {trust.headline}",
        *trust.reasons,
    ]
    if check := model._checked():
        lines.append(f"Does the model suit the table? {about_check(check, fit)}")
    return "\n".join(lines)
