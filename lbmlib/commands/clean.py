"""List a study's stored fits that its latest run does not use, and then offer to delete them."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("study", nargs="?", metavar="STUDY", help="default: every study in results/")
    add("--all", action="store_true", help="the fits in use too; estimates and reports stay")
    add("--yes", action="store_true", help="delete without asking")


def main(options: Namespace) -> None:
    from lbmlib.study.running import cleaning, folder

    studies = {
        file.parent.name: file.parent for file in sorted(Path().glob("results/*/study.json"))
    }
    if options.study is not None:
        if (name := Path(options.study).name) not in studies:
            raise ValueError(f"results/ has no study '{name}'; it has {list(studies) or 'none'}")
        studies = {name: studies[name]}
    for results in studies.values():
        folder.lock(results)
    found = [
        entry for results in studies.values() for entry in cleaning.spare(results, options.all)
    ]
    if not found:
        print("There is nothing to free.")
        return
    for entry in found:
        print(f"{entry.megabytes:10,.1f} MB  {entry.path}  {entry.note}".rstrip())
    total = f"{sum(entry.megabytes for entry in found):,.1f} MB"
    if options.yes or (sys.stdin.isatty() and _agrees(f"Delete these {total}? [y/N] ")):
        cleaning.delete(found)
        print(f"Freed {total}.")
    else:
        print(f"Nothing was deleted. With --yes, this frees {total}.")


def _agrees(question: str) -> bool:
    print(question, end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
