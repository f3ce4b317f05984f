"""List the families, and check each of them."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--configfile", metavar="F", help="a config whose families to add")


def main(options: Namespace) -> None:
    from lbmlib.families.catalogue import EXTENSIONS, built_in
    from lbmlib.study.loading import checked_family, read_families

    own = read_families(options.configfile) if options.configfile else {}
    for name in dict.fromkeys([*built_in(), *EXTENSIONS, *own]):
        family = checked_family(name, own)
        constants = getattr(family, "constants", {})
        settings = "".join(f", {key} = {value:g}" for key, value in constants.items())
        print(f"{name:<24} ok  {family.description or family.support_text}{settings}")
