"""Writes docs/api.md, from the docstrings of the names that lbmlib exports."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lbmlib

INTRODUCTION = """\
# The Python API

<!-- Written from the docstrings by `python docs/write_api_page.py`. -->

Every name is imported from `lbmlib`, and the examples take `import lbmlib` and `import numpy as np`
as read. A family's name works wherever a family does, and `rng` is a seed or a NumPy generator.
Labels count from 0. [Notation](notation.md) explains the symbols.
"""
# By the folder that a name comes from.
TOPICS = {
    "fit": "Fitting a table",
    "families": "Families",
    "model": "The model",
    "inference": "Likelihoods and estimators",
    "io": "Result files",
    "study": "Studies",
}
LISTS = {"Parameters", "Returns", "Yields", "Attributes", "Raises", "See Also"}


def sections(docstring: str) -> dict[str, str]:
    """A NumPy-style docstring by heading. The text before the first has the heading ''."""
    parts = ["", *re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)]
    return {title: text.strip("\n") for title, text in zip(parts[::2], parts[1::2], strict=True)}


def prose(text: str) -> str:
    """Markdown in which the star of θ* is not emphasis. An indented formula stays as it is."""
    return re.sub(r"(^    .*|`[^`]*`)|\*", lambda found: found[1] or r"\*", text, flags=re.M)


def entries(text: str) -> Iterator[str]:
    """A bullet for each `name : type` and the indented lines under it."""
    for head, body in re.findall(r"^(\S.*)((?:\n(?: .*|$))*)", text, flags=re.MULTILINE):
        name, _, kind = head.partition(" : ")
        lead = f"`{name}` ({kind})" if kind else f"`{name}`"
        bullet = prose(f"{lead}: {' '.join(body.split())}".removesuffix(": "))
        yield textwrap.fill(
            bullet, 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
        )


def call(name: str, thing: Any) -> str:
    """The signature as a user types it. The docstring gives the types."""
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return f"{name}({thing.__base__.__name__})"
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(bare)}"


def documentation(docstring: str) -> Iterator[str]:
    for title, text in sections(docstring).items():
        if title:
            yield f"**{title}**"
        if title in LISTS:
            yield "\n".join(entries(text))
        else:
            yield f"```pycon\n{text}\n```" if title == "Examples" else prose(text)


def members(owner: type) -> Iterator[str]:
    """The documented methods and properties that lbmlib itself defines."""
    own = [base for base in owner.__mro__ if base.__module__.startswith("lbmlib")]
    for name in dict.fromkeys(name for base in own for name in vars(base)):
        member = getattr(owner, name)
        is_code = inspect.isroutine(member) or isinstance(member, property)
        is_ours = getattr(member, "__module__", "lbmlib").startswith(("lbmlib", "functools"))
        if is_code and is_ours and not name.startswith("_") and member.__doc__:
            shown = call(name, member) if callable(member) else name
            yield f"#### `{owner.__name__}.{shown}`"
            yield from documentation(inspect.cleandoc(member.__doc__))


def page() -> str:
    names: dict[str, list[str]] = {topic: [] for topic in TOPICS.values()}
    for name in lbmlib.__all__:
        names[TOPICS[getattr(lbmlib, name).__module__.split(".")[1]]].append(name)
    contents = ["| Topic | Names |", "|---|---|"]
    body = []
    for topic, own in names.items():
        links = ", ".join(f"[`{name}`](#{name.lower()})" for name in own)
        contents.append(f"| {topic} | {links} |")
        body.append(f"## {topic}")
        for name in own:
            thing = getattr(lbmlib, name)
            signature = textwrap.fill(call(name, thing), 100, subsequent_indent="    ")
            body += [f"### {name}", f"```text\n{signature}\n```"]
            body += documentation(inspect.getdoc(thing) or "")
            body += members(thing) if inspect.isclass(thing) else []
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(contents), *body]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
