"""From a table's file to a folder of results: what `lbmlib fit` and the workflow both run."""

from collections.abc import Callable
from pathlib import Path

from lbmlib.families import Family, get_family
from lbmlib.families.catalogue import define_family
from lbmlib.families.categorical import Categorical
from lbmlib.fit.estimator import LatentBlockModel
from lbmlib.fit.folder import check_folder, write_folder
from lbmlib.fit.settings import Settings
from lbmlib.fit.tables import read_table
from lbmlib.fit.trust import verdict
from lbmlib.io.files import PathLike


def fit_file(
    path: PathLike, folder: PathLike, settings: Settings, say: Callable[[str], None] = print
) -> LatentBlockModel:
    """Reads the table at `path`, fits it, and writes the five files of a fit to `folder`.

    `say` is told what was read and then what was found. Bad input raises a ValueError, and
    leaves the folder as it was.
    """
    path, folder = Path(path), Path(folder)
    if settings.seed < 0:
        raise ValueError(f"--seed is a whole number from 0 up, not {settings.seed}")
    family = _family(settings)
    table = read_table(path, categorical=isinstance(family, Categorical), **settings.reading)
    check_folder(folder, [path])
    say(table.describe())
    model = LatentBlockModel(
        settings.row_clusters,
        settings.column_clusters,
        family,
        settings.degree_corrected,
        settings.seed,
        settings.max_clusters,
    ).fit(table)
    write_folder(model, folder, path.name)
    say(f"\n{_summary(model)}\nReport: {folder / 'report.html'}")
    return model


def _family(settings: Settings) -> Family:
    """The family of that name, in any letter case."""
    spellings = {name.lower(): name for name in settings.families}
    name = settings.family
    if name not in settings.families:
        name = spellings.get(name.lower(), name.lower())
    if name in settings.families:
        return define_family(name, settings.families[name], settings.constants)
    return get_family(name, **settings.constants)


def _summary(model: LatentBlockModel) -> str:
    trust = verdict(model.to_dataset())
    lines = [
        f"Found {model.n_row_clusters_} x {model.n_column_clusters_} groups of rows and columns "
        f"(ELBO {model.elbo_:.2f}, ICL {model.icl_:.2f}).",
        f"Can the intervals be trusted? {trust.headline}",
        *trust.reasons,
    ]
    return "\n".join(lines)
