"""Families by name or by description, and families as plain data."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from lbmlib.families.base import Family
from lbmlib.families.categorical import Categorical
from lbmlib.families.check import check_density
from lbmlib.families.gaussian import Gaussian
from lbmlib.families.one_parameter import OneParameterFamily

FamilyLike = Family | str | Mapping[str, Any]
EXTENSIONS: dict[str, Any] = {family.name: family for family in (Gaussian, Categorical)}
RANGES = "support", "natural_range"


@cache
def built_in() -> dict[str, dict[str, Any]]:
    """The descriptions of the built-in one-parameter families."""
    import yaml

    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))


def get_family(family: FamilyLike, /, **constants: float) -> Family:
    """A family from its name, or from a dictionary like the YAML description.

    Keywords set its constants: ``get_family("binomial", trials=20)``.
    """
    if isinstance(family, Family):
        return family
    if isinstance(family, str):
        return _named(family, **constants)
    return define_family("custom", family, constants)


def define_family(
    name: str, description: Mapping[str, Any], constants: Mapping[str, float] | None = None
) -> OneParameterFamily:
    """Derives the family, and checks that psi is convex and that the density sums to 1."""
    from lbmlib.families.calculus import derive
    from lbmlib.families.spec import FamilySpec

    known = FamilySpec.model_validate(description).constants
    _refuse_unknown(name, constants or {}, known)
    spec = FamilySpec.model_validate({**description, "constants": {**known, **(constants or {})}})
    family = OneParameterFamily(derive(name, spec))
    check_density(family)
    return family


@cache
def _named(name: str, /, **constants: float) -> Family:
    if name in EXTENSIONS:
        _refuse_unknown(name, constants, {})
        return EXTENSIONS[name]()
    if name not in built_in():
        raise ValueError(f"unknown family '{name}': use {', '.join([*built_in(), *EXTENSIONS])}")
    return define_family(name, built_in()[name], constants)


def _refuse_unknown(name: str, given: Mapping[str, float], known: Mapping[str, float]) -> None:
    if unknown := sorted(set(given) - set(known)):
        raise ValueError(f"{name} has no constant '{unknown[0]}'; it has {list(known) or 'none'}")


def family_to_data(family: Any) -> dict[str, Any]:
    """The family as data that JSON can hold: an infinite end of a range is None."""
    if isinstance(family, OneParameterFamily):
        return family.definition | {
            key: [None if math.isinf(end) else end for end in family.definition[key]]
            for key in RANGES
        }
    return {"name": family.name, "settings": asdict(family)}


def family_from_data(data: dict[str, Any]) -> Family:
    if "settings" in data:
        return EXTENSIONS[data["name"]](**data["settings"])
    return OneParameterFamily(data | {key: _ends(*data[key]) for key in RANGES})


def _ends(low: float | None, high: float | None) -> tuple[float, float]:
    return -math.inf if low is None else low, math.inf if high is None else high
