"""Families by name or by description, and families as plain data."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from lbmlib.families.base import Family
from lbmlib.families.categorical import Categorical
from lbmlib.families.check import check_density, check_link
from lbmlib.families.gaussian import Gaussian, LogitNormal, LogNormal
from lbmlib.families.one_parameter import OneParameterFamily
from lbmlib.families.ordinal import Ordinal
from lbmlib.families.tweedie import Tweedie

FamilyLike = Family | str | Mapping[str, Any]
EXTENSIONS: dict[str, Any] = {family.name: family for family in (Gaussian, Categorical)}
# Outside the paper, and added after 0.1.0: so a config may give these names to families of its own.
FOR_TABLES: dict[str, Any] = {
    family.name: family for family in (LogNormal, LogitNormal, Tweedie, Ordinal)
}
ESTIMATE = "estimate"
Constants = Mapping[str, float | str]
RANGES = "support", "natural_range"
DERIVED = Path(__file__).with_suffix(".json")  # spares each process half a second of SymPy


@cache
def built_in() -> dict[str, dict[str, Any]]:
    """The descriptions of the built-in one-parameter families."""
    import yaml

    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))


def get_family(family: FamilyLike, /, **constants: float | str) -> Family:
    """A family of densities, from its name or from its description.

    A cell has the density b(x) exp(alpha t(x) - psi(alpha)).

    Parameters
    ----------
    family : str, dict or Family
        A name that `lbmlib families` lists, or a dictionary like a family's YAML description.
    **constants : float or "estimate"
        Values for the family's constants. `LatentBlockModel` estimates those given as "estimate".

    Returns
    -------
    Family
        Its methods `log_partition`, `mean` and `variance` are psi, psi' and psi'', `natural`
        inverts psi', and `kl` is the divergence. They broadcast over arrays of any shape.

    Examples
    --------
    >>> float(lbmlib.get_family("binomial", trials=20).mean(0))
    10.0
    >>> lbmlib.get_family("negative_binomial", successes="estimate").estimated
    ('successes',)
    """
    if isinstance(family, str):
        return _named(family, **constants)
    if isinstance(family, Mapping):
        return define_family("custom", family, constants)
    if constants:
        _refuse_unknown(family.name, constants, getattr(family, "constants", {}))
        return _with(family, constants)
    return family


def define_family(
    name: str, description: Mapping[str, Any], constants: Constants | None = None
) -> OneParameterFamily:
    """Derives the family, and checks that psi is convex and that the density sums to 1."""
    from lbmlib.families.calculus import derive
    from lbmlib.families.spec import FamilySpec

    known, constants = FamilySpec.model_validate(description).constants, constants or {}
    _refuse_unknown(name, constants, known)
    given = {key: value for key, value in constants.items() if value != ESTIMATE}
    spec = FamilySpec.model_validate({**description, "constants": {**known, **given}})
    family = OneParameterFamily(derive(name, spec))
    check_density(family)
    check_link(family)
    return _with(family, {key: ESTIMATE for key in constants if key not in given})


@cache
def _named(name: str, /, **constants: float | str) -> Family:
    if name in (classes := EXTENSIONS | FOR_TABLES):
        return get_family(classes[name](), **constants)
    if name not in built_in():
        raise ValueError(f"unknown family '{name}': use {', '.join([*built_in(), *classes])}")
    if ESTIMATE in constants.values():
        given = {key: value for key, value in constants.items() if value != ESTIMATE}
        return get_family(_named(name, **given), **constants)
    ready = json.loads(DERIVED.read_text(encoding="utf-8")).get(name)
    if ready and ready["from"] == built_in()[name] and not constants:
        return family_from_data(ready["definition"])
    return define_family(name, built_in()[name], constants)


def write_derived(path: Path = DERIVED) -> None:
    """Stores each built-in family beside the description that it was derived from."""
    derived = {
        name: {"from": description, "definition": family_to_data(define_family(name, description))}
        for name, description in built_in().items()
    }
    path.write_text(json.dumps(derived, indent=1) + "\n", encoding="utf-8")


def _with(family: Any, constants: Constants) -> Any:
    """The family with these constants set, or marked as to be estimated."""
    given = {key: float(value) for key, value in constants.items() if value != ESTIMATE}
    estimated = [key for key in dict.fromkeys([*family.estimated, *constants]) if key not in given]
    return type(family)(family.definition | {"estimated": estimated}).with_constants(**given)


def _refuse_unknown(name: str, given: Constants, known: Mapping[str, float]) -> None:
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
        # JSON has no tuples, and a family must be hashable.
        settings = {k: tuple(v) if isinstance(v, list) else v for k, v in data["settings"].items()}
        return (EXTENSIONS | FOR_TABLES)[data["name"]](**settings)
    if data.get("closed_form"):
        return FOR_TABLES[data["name"]](data)
    return OneParameterFamily(data | {key: _ends(*data[key]) for key in RANGES})


def _ends(low: float | None, high: float | None) -> tuple[float, float]:
    return -math.inf if low is None else low, math.inf if high is None else high
