"""List the families, and check each of them."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--configfile", metavar="F", help="a config to check, with its families")


def main(options: Namespace) -> None:
    from lbmlib.families.catalogue import EXTENSIONS, FOR_TABLES, built_in
    from lbmlib.io.yaml import read_yaml
    from lbmlib.study.config import loading
    from lbmlib.study.plan import make_plan

    written = read_yaml(options.configfile) if options.configfile else {}
    config = loading.validated(written)
    if config.scenarios:
        make_plan(written)
    own = config.families
    for name in dict.fromkeys([*built_in(), *EXTENSIONS, *FOR_TABLES, *own]):
        family = loading.checked_family(name, own)
        constants = getattr(family, "constants", {})
        settings = "".join(f", {key} = {value:g}" for key, value in constants.items())
        print(f"{name:<24} ok  {family.description or family.support_text}{settings}")
