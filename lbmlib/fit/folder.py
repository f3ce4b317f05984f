"""A fit as a folder of files, which are replaced together or not at all."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from lbmlib.fit.estimator import LatentBlockModel
from lbmlib.fit.report.page import block_table, item_table

OUTPUTS = "rows.csv", "columns.csv", "blocks.csv", "fit.nc", "report.html"


def check_folder(folder: Path, source: Path) -> None:
    """Refuses a folder where writing would lose something other than an earlier fit."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file: give --out a folder")
    for path in (folder / name for name in OUTPUTS):
        if path.is_dir() or (path.exists() and path.samefile(source)):
            kind = "a folder" if path.is_dir() else "the table itself"
            raise ValueError(f"{path} is {kind}, and would be replaced: give another --out")


def write_folder(model: LatentBlockModel, folder: Path, title: str) -> None:
    dataset = model.to_dataset()
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=folder) as made, ExitStack() as undo:
        draft = Path(made)
        _write_csv(item_table(dataset, "row"), draft / "rows.csv")
        _write_csv(item_table(dataset, "column"), draft / "columns.csv")
        _write_csv(block_table(dataset), draft / "blocks.csv")
        model.save_report(draft / "report.html", title)
        model.save(draft / "fit.nc")
        # All the old files leave before a new one comes, so not even a kill leaves a mix.
        moves = [(folder / name, draft / f"old-{name}") for name in OUTPUTS]
        for source, target in moves + [(draft / name, folder / name) for name in OUTPUTS]:
            if source.exists():
                source.replace(target)
                undo.callback(target.replace, source)
        undo.pop_all()


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    # A spreadsheet would run such a name as a formula, in quotes or not.
    frame.replace(r"^([=+\-@\t\r])", r"'\1", regex=True).to_csv(path, index=False)
