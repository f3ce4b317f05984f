"""The `lbmlib` command."""

import argparse
import signal
import sys

from lbmlib import __version__
from lbmlib.commands import clean, families, fit, run


def main(arguments: list[str] | None = None) -> int:
    try:
        return _dispatch(sys.argv[1:] if arguments is None else arguments)
    except (ValueError, OSError) as error:
        print(f"lbmlib: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("lbmlib: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT


def _dispatch(arguments: list[str]) -> int:
    if arguments[:1] == ["run"]:
        return run.main(arguments[1:])  # its options are Snakemake's
    parser = argparse.ArgumentParser(prog="lbmlib", description="The Latent Block Model.")
    parser.add_argument("--version", action="version", version=__version__)
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    subcommands.add_parser("run", help=run.__doc__)
    for name, command in ("clean", clean), ("fit", fit), ("families", families):
        subparser = subcommands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(main=command.main)
    options = parser.parse_args(arguments)
    options.main(options)
    return 0


if __name__ == "__main__":
    sys.exit(main())
