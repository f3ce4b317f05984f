"""The `lbmlib` command."""

import argparse
import sys

from lbmlib import __version__
from lbmlib.commands import families, fit, run


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments[:1] == ["run"]:
        return run.main(arguments[1:])  # its options are Snakemake's
    parser = argparse.ArgumentParser(prog="lbmlib", description="The Latent Block Model.")
    parser.add_argument("--version", action="version", version=__version__)
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    subcommands.add_parser("run", help=run.__doc__)
    for name, command in ("fit", fit), ("families", families):
        subparser = subcommands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(main=command.main)
    options = parser.parse_args(arguments)
    try:
        options.main(options)
    except (ValueError, OSError) as error:
        print(f"lbmlib: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
