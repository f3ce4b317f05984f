"""The command line of a workflow script, from the signature of its `main`."""

import argparse
from collections.abc import Callable
from typing import get_args, get_origin, get_type_hints


def call(main: Callable[..., None]) -> None:
    """Each parameter is an option of that name. A list takes any number of values."""
    parser = argparse.ArgumentParser()
    for name, kind in get_type_hints(main).items():
        if get_origin(kind) is list:
            parser.add_argument(f"--{name}", type=get_args(kind)[0], nargs="*", default=[])
        elif name != "return":
            parser.add_argument(f"--{name}", type=kind, required=True)
    main(**vars(parser.parse_args()))
