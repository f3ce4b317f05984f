"""Fits a table from the config's `datasets`, as `lbmlib fit` would."""

import json
import sys
from pathlib import Path

from lbmlib.fit.from_file import fit_file
from lbmlib.fit.settings import Settings
from lbmlib.study.running.script import call


def main(request: str, page: Path) -> None:
    settings = json.loads(request)
    table, options = settings.pop("path"), settings.pop("options")
    try:
        fit_file(table, page.parent, Settings(**settings).with_options(options))
    except ValueError as error:  # the table's fault, which a traceback would only hide
        sys.exit(f"{table}: {error}")


call(main)
