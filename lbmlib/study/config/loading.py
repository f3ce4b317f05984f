"""From what the user wrote to checked designs, or to an error that names the key and the mend."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, Literal

import numpy as np
from pydantic import ValidationError

from lbmlib.arrays import Array
from lbmlib.families import Family, OneParameterFamily, get_family
from lbmlib.families.catalogue import (
    EXTENSIONS,
    FOR_TABLES,
    Constants,
    built_in,
    define_family,
    family_to_data,
)
from lbmlib.families.check import check_density, check_sampler
from lbmlib.families.formula import number
from lbmlib.families.spec import FamilySpec, Support
from lbmlib.io.files import PathLike
from lbmlib.io.yaml import read_yaml
from lbmlib.model.parameters import Parameters, family_for
from lbmlib.study.config.design import Design
from lbmlib.study.config.path import first_sizes, on_its_path
from lbmlib.study.config.schema import MOST_GROUPS, Config, Dataset, Limits, Scenario
from lbmlib.study.config.sweep import Point, name_at, points
from lbmlib.study.estimators import ESTIMATORS, SHIPPED

RESERVED = {"study": "reference", "scenarios": "datasets"}  # folders that hold something else
SECTIONS = {
    "scenarios": Scenario,
    "families": FamilySpec,
    "datasets": Dataset,
    "limits": Limits,
    "support": Support,
    "natural_range": Support,
}


class ConfigError(ValueError):
    pass


@contextmanager
def about(key: str) -> Iterator[None]:
    """Puts the key in front of any ValueError."""
    try:
        yield
    except ConfigError:
        raise
    except ValueError as error:
        raise ConfigError(f"{key}: {error}") from None


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(name.lower(), known, 1)
    mend = f"did you mean '{close[0]}'?" if close else f"use one of: {', '.join(known)}"
    return f"unknown {kind} '{name}'; {mend}"


def validated(written: Mapping[str, Any]) -> Config:
    try:
        config = Config.model_validate(written)
    except ValidationError as error:
        raise ConfigError("\n".join(map(_explain, error.errors()))) from None
    names = {"study": [config.study], "scenarios": list(config.scenarios)}
    for key, taken in RESERVED.items():
        if taken in map(str.lower, names[key]):
            raise ConfigError(f"{key}: the name '{taken}' is reserved; choose another")
    for name in config.families:
        if name in built_in() or name in EXTENSIONS:
            raise ConfigError(f"families.{name}: a built-in family has that name; choose another")
    for name in config.estimators.keys() & ESTIMATORS:
        raise ConfigError(f"estimators.{name}: a built-in estimator has that name; choose another")
    return config


def _explain(error: Any) -> str:
    path = [str(part) for part in error["loc"] if part != "[key]"]
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        section = next((SECTIONS[key] for key in path[-2::-1] if key in SECTIONS), Config)
        message = unknown("key", path[-1], section.model_fields)  # type: ignore[attr-defined]
    elif error["type"] == "missing":
        message = "this is required; add it"
    elif error["type"] == "string_pattern_mismatch":
        message = f"'{error['input']}' cannot be a name: use up to 60 letters, digits, - and _"
    return f"{'.'.join(path)}: {message}"


def read_families(path: PathLike) -> dict[str, FamilySpec]:
    """The families that a config file defines."""
    return validated(read_yaml(path)).families


def checked_family(
    name: str, own: Mapping[str, FamilySpec], constants: Constants | None = None
) -> Family:
    """A built-in family or one of the user's `own`, with its density and sampler checked."""
    if name not in (known := [*built_in(), *EXTENSIONS, *FOR_TABLES, *own]):
        raise ValueError(unknown("family", name, known))
    with about(f"families.{name}"):
        if name in own:
            family: Family = define_family(name, own[name].model_dump(), constants)
        else:
            family = get_family(name, **constants or {})
        if isinstance(family, OneParameterFamily):
            check_sampler(family)
    return family


def designs(config: Config, statement_ids: Iterable[str]) -> list[Design]:
    """The scenarios to run. Every family that the config defines is checked, used or not."""
    for name in config.families:
        checked_family(name, config.families)
    for name, dataset in config.datasets.items():
        with about(f"datasets.{name}.family"):
            if dataset.family != "auto":
                checked_family(dataset.family, config.families, dataset.constants)
    for name in config.run or []:
        if name not in config.scenarios:
            raise ConfigError(f"run: {unknown('scenario', name, config.scenarios)}")
    names = config.scenarios if config.run is None else dict.fromkeys(config.run)
    return [
        _design(config, name, point, list(statement_ids))
        for name in names
        for point in points(config.scenarios[name].sweep)
    ]


def _design(config: Config, name: str, point: Point, statement_ids: list[str]) -> Design:
    key = f"scenarios.{name_at(name, point)}"
    try:
        scenario = config.scenarios[name].at(point)
    except ValidationError as error:
        raise ConfigError(f"{key}.{_explain(error.errors()[0])}") from None
    with about(f"{key}.family"):
        family = checked_family(scenario.family, config.families, scenario.constants)
    for statement in scenario.statements or []:
        if statement not in statement_ids:
            raise ConfigError(f"{key}.statements: {unknown('id', statement, statement_ids)}")
    theta_at = partial(_theta, scenario, family, key)
    family = family.sized_for(theta_at(*first_sizes(scenario)[0]).alpha)
    for name_of_term in "degree_spread", "coefficient":
        if getattr(scenario, name_of_term) and not family.link_name:
            raise ConfigError(f"{key}.{name_of_term}: it needs a family with a `link`")
    if scenario.outliers and not (family.link_name and family.supports(np.array([1e12])).all()):
        raise ConfigError(f"{key}.outliers: it needs a family with a `link`, and no upper bound")
    with about(f"{key}.estimate"):
        get_family(family, **dict.fromkeys(scenario.estimate, "estimate"))
    with about(f"{key}.fit_family"):
        fitted = scenario.fit_family and checked_family(scenario.fit_family, config.families)
        if fitted and (fitted.shape or family.shape):
            raise ValueError("both families must have one parameter")
    functions = SHIPPED | config.estimators
    with about(f"{key}.estimators"):
        estimators = _estimators(scenario, [*ESTIMATORS, *functions])
    written = {"study": config.study, "scenario": config.scenarios[name].as_written()}
    if scenario.family in config.families:
        written["family"] = config.families[scenario.family].model_dump(exclude_unset=True)
    design = Design(
        name=name_at(name, point),
        seed=config.seed,
        family_data=family_to_data(family),
        fit_family_data=family_to_data(fitted) if fitted else None,
        sizes=[],
        thetas=[],
        estimators=estimators,
        functions={name: functions[name] for name in estimators if name in functions},
        point=point,
        config=written,
        **scenario.model_dump(include={"degree_spread", "coefficient", "outliers", "estimate"}),
        **scenario.model_dump(include={"grid", "statements", "description", "sampler_replicates"}),
    )
    if design.is_regression and (estimators != ["variational"] or fitted or scenario.fit_groups):
        raise ConfigError(
            f"{key}.estimators: with such effects, a coefficient, outliers or estimated constants, "
            "give `estimators: [variational]`, and neither fit_family nor fit_groups"
        )
    is_plain = not (design.is_regression or design.degree_spread or scenario.fit_groups)
    if design.sampler_replicates and not (is_plain and "variational" in estimators):
        raise ConfigError(
            f"{key}.sampler_replicates: it needs the estimator `variational`, and none of "
            "fit_groups, degree_spread, coefficient, outliers and estimate"
        )
    design = on_its_path(design, theta_at, partial(_missing, scenario, key), scenario, config)
    with about(f"{key}.fit_groups"):
        design = replace(design, fit_groups=_fit_groups(scenario, design))
    if isinstance(family, OneParameterFamily):
        ends = np.quantile([design.theta(size).alpha for size in design.sizes], [0, 1])
        with about(f"families.{family.name}"):
            check_density(family, ends)
            check_sampler(family, ends)
    return design


def _estimators(scenario: Scenario, known: list[str]) -> list[str]:
    for name in scenario.estimators:
        if name not in known:
            raise ValueError(unknown("estimator", name, known))
    if scenario.fit_groups and "estimators" not in scenario.model_fields_set:
        return ["complete", "variational"]
    return sorted(set(scenario.estimators))


def _fit_groups(scenario: Scenario, design: Design) -> list[int] | Literal["icl"] | None:
    if not isinstance(scenario.fit_groups, tuple):
        return scenario.fit_groups
    if (np.array(design.sizes) < scenario.fit_groups).any():
        raise ValueError("some size has fewer rows or columns than that")
    return None if scenario.fit_groups == design.groups else list(scenario.fit_groups)


def _missing(scenario: Scenario, key: str, n: int, d: int) -> float:
    with about(f"{key}.missing"):
        if not 0 <= (share := number(scenario.missing, {"n": n, "d": d})) < 1:
            raise ValueError(f"it is {share:.4g} at {n} x {d}; a share is from 0 to less than 1")
    return share


def _numbers(entries: list[Any], n: int, d: int) -> Array:
    def evaluated(entry: Any) -> Any:
        return (
            [*map(evaluated, entry)] if isinstance(entry, list) else number(entry, {"n": n, "d": d})
        )

    values = evaluated(entries)
    try:
        return np.array(values, float)
    except ValueError:
        raise ValueError("its rows have different lengths; give g rows of m entries") from None


def _theta(scenario: Scenario, family: Family, key: str, n: int, d: int) -> Parameters:
    shares = []
    for side in "pi", "rho":
        with about(f"{key}.{side}"):
            values = _numbers(getattr(scenario, side), n, d)
            if not (1 <= values.size <= MOST_GROUPS and np.all(values > 0)):
                raise ValueError(f"give from 1 to {MOST_GROUPS} proportions, all positive")
            if abs(values.sum() - 1) > 1e-9:
                raise ValueError(
                    f"the proportions sum to {values.sum():.10g}; make them sum to 1 "
                    "(fractions such as 1/3 are allowed)"
                )
            shares.append(values)
    if (scenario.alpha is None) == (scenario.mean is None):
        raise ConfigError(f"{key}: give either `alpha` or `mean`, and not both")
    with about(f"{key}.{'alpha' if scenario.mean is None else 'mean'}"):
        blocks = _numbers(scenario.alpha or scenario.mean or [], n, d)
        if scenario.mean is not None:
            variance = scenario.variance and _numbers(scenario.variance, n, d)
            blocks = family.from_moments(blocks, variance)  # type: ignore[arg-type]
        theta = Parameters(shares[0], shares[1], blocks)
        family_for(family, theta)
        for side, alpha in ("rows", theta.alpha), ("columns", theta.alpha.swapaxes(0, 1)):
            for k, l in combinations(range(len(alpha)), 2):
                if np.allclose(alpha[k], alpha[l], rtol=1e-12, atol=0):
                    raise ValueError(
                        f"{side} {k + 1} and {l + 1} are equal, so those groups cannot be told "
                        "apart (H3); change one, or merge them"
                    )
    return theta
