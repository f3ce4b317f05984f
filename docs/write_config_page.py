"""Prints docs/config.md, from the config's schema."""

import yaml
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from lbmlib.families.spec import FamilySpec, Support
from lbmlib.study.config.schema import Config, Dataset, Limits, Scenario

INTRODUCTION = """\
# The config

<!-- Written by `python docs/write_config_page.py > docs/config.md`. -->

`snakemake --cores 16 --configfile mine.yaml` runs the study in `mine.yaml`, and not the default
one beside it. [Adding a family](families.md) has a whole example. A number may be written as
`1e-6`, `1/3` or any [formula](families.md#formulas). A name has up to 60 letters, digits, `-`
and `_`, and stays as it is typed, even `on` or `007`. An unknown or repeated key is refused.
`--config seed=2` overrides a key. [Asking your own question](questions.md) explains `sweep`,
`estimators` and `fit_groups`.
"""
SECTIONS: dict[str, type[BaseModel]] = {
    "Top level": Config,
    "`scenarios.<name>`": Scenario,
    "`families.<name>`": FamilySpec,
    "`support` and `natural_range` (which has no `kind`)": Support,
    "`datasets.<name>`": Dataset,
    "`limits`": Limits,
}


def default(value: object) -> str:
    if isinstance(value, BaseModel) or value in (None, "", {}, []):
        return ""
    return f"`{yaml.safe_dump([to_jsonable_python(value)], default_flow_style=True)[1:-2]}`"


print(INTRODUCTION, end="")
for title, section in SECTIONS.items():
    print(f"\n## {title}\n")
    if section.__doc__:
        print(f"{section.__doc__}\n")
    print("| Key | Default | Meaning |\n|---|---|---|")
    for key, field in section.model_fields.items():
        shown = "required" if field.is_required() else default(field.default)
        print(f"| `{key}` | {shown} | {field.description} |")
