"""Run the simulation study in this folder; takes Snakemake's options."""

import argparse
import os
import tempfile
from pathlib import Path


def workflow_folder() -> Path:
    """The folder with the Snakefile: inside an installed wheel, or the top of a checkout."""
    package = Path(__file__).parents[1]
    return package / "packaged" if (package / "packaged").is_dir() else package.parent


def main(options: list[str]) -> int:
    from asyncio import CancelledError

    from snakemake import cli

    from lbmlib.io.yaml import read_yaml

    parser = argparse.ArgumentParser("lbmlib run", add_help=False, allow_abbrev=False)
    parser.add_argument("--workflow-profile")
    profile, options = parser.parse_known_args(options)
    ours = ["--snakefile", str(workflow_folder() / "Snakefile")]
    ours += ["--workflow-profile", _profile(profile.workflow_profile)]
    snakemake_parser, parsed = cli.parse_args([*ours, *options])
    for file in parsed.configfile or []:
        read_yaml(file)  # Snakemake reads it first, and would answer a fault with a traceback
    cli.parse_config(parsed.config)
    _use_a_writable_cache(Path(parsed.directory or "."))
    try:
        return 0 if cli.args_to_api(parsed, snakemake_parser) else 1
    except CancelledError:  # what Ctrl-C can become inside Snakemake's event loop
        raise KeyboardInterrupt from None


def _profile(name: str | None) -> str:
    """A packaged profile as its path, since any folder here that has its name would hide it."""
    if name is None and Path("profiles", "default").is_dir():
        return str(Path("profiles", "default"))
    packaged = {path.name: path for path in (workflow_folder() / "profiles").iterdir()}
    if name in packaged and Path("profiles", name).is_dir():
        return str(Path("profiles", name))
    return str(packaged.get(name or "default", name))


def _use_a_writable_cache(folder: Path) -> None:
    """Snakemake stops if it cannot write to the user's cache."""
    try:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "snakemake")
        cache.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache).close()
    except (OSError, RuntimeError):
        os.environ["XDG_CACHE_HOME"] = str(folder.absolute() / ".snakemake" / "cache")
        os.environ.setdefault("MPLCONFIGDIR", f"{os.environ['XDG_CACHE_HOME']}/matplotlib")
