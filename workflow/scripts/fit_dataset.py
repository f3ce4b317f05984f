"""Fits a table from the config's `datasets`, as `lbmlib fit` would."""

import json
import sys
import tempfile
from pathlib import Path

import yaml

from lbmlib.cli import main

request, report = json.loads(sys.argv[1]), Path(sys.argv[2])
options = ["--family", request["family"], "--seed", str(request["seed"]), *request["options"]]
options += [f"--constant={name}={value}" for name, value in request["constants"].items()]
options += ["--degree-corrected"] * request["degree_corrected"]
for side in "row", "column":
    if count := request[f"{side}_clusters"]:
        options.append(f"--{side}-clusters={count}")
with tempfile.NamedTemporaryFile("w", suffix=".yaml") as families:
    yaml.safe_dump({"families": request["families"]}, families)
    families.flush()
    options += ["--configfile", families.name, "--out", str(report.parent)]
    sys.exit(main(["fit", *options, "--", request["path"]]))
