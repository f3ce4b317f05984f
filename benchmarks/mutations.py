"""Each statement, changed on purpose: does its check notice?

A change is tried on scenarios of the default study, with fewer replicates. One that leaves the
statement true must not be contradicted.
"""

import argparse
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from lbmlib import Ratios
from lbmlib.io.yaml import read_yaml
from lbmlib.study import evidence as evidence_module
from lbmlib.study.claims import registry
from lbmlib.study.claims.statements import (
    complete_data,
    concentration,
    deviations,
    main_theorem,
    profile,
    regularity,
)
from lbmlib.study.config import loading
from lbmlib.study.evidence import Evidence
from lbmlib.study.in_memory import evidence_of
from lbmlib.study.verdicts import CONTRADICTED

DEFAULT = Path(__file__).parents[1] / "config/config.yaml"
FAMILIES = ("bernoulli", "poisson", "gaussian_known_variance", "rayleigh")
Change = Callable[[], AbstractContextManager]


def wrapped(owner: Any, name: str, change: Callable[..., Any]) -> Change:
    """The function replaced by `change`, which gets the true one and then its arguments."""

    def context() -> AbstractContextManager:
        true = getattr(owner, name)
        return patch.object(owner, name, lambda *given, **named: change(true, *given, **named))

    return context


def scaled(owner: Any, name: str, factor: float) -> Change:
    return wrapped(owner, name, lambda true, *given, **named: factor * true(*given, **named))


def setting(owner: Any, name: str, value: Any) -> Change:
    return lambda: patch.object(owner, name, value)


def measured(ending: str, change: Callable[[np.ndarray], np.ndarray]) -> Change:
    """What the probes would have found if the statement were false."""

    def probed(true: Callable, evidence: Evidence, name: str) -> np.ndarray:
        return change(true(evidence, name)) if name.endswith(ending) else true(evidence, name)

    return wrapped(Evidence, "probed", probed)


def shifted(estimator: str, by: float) -> Change:
    """The estimator moved by so many standard errors, in its last parameter."""

    def errors(true: Callable, evidence: Evidence, name: str) -> np.ndarray:
        step = evidence.unwhiten(np.eye(evidence.free.size)[-1:])
        return true(evidence, name) + by * step * (name == estimator)

    return wrapped(Evidence, "errors", errors)


def reversed_kl(
    true: Callable, family: Any, truth: Any, alpha: Any, rows: Any, columns: Any
) -> Any:
    return true(family, alpha, truth, rows.T, columns.T)


def many_symmetries(true: Callable, evidence: Evidence, kind: str, form: str = "max") -> Any:
    is_symmetric = evidence.probed(f"{kind}_symmetries") > 1
    return true(evidence, kind, form) + (form == "max") * is_symmetric * math.log(1e6 / 2)


class Mutation(NamedTuple):
    statement: str
    what: str
    change: Change
    scenarios: tuple[str, ...] = FAMILIES
    is_false: bool = True


MUTATIONS = [
    Mutation("prop-3.1", "covariance × 2", scaled(evidence_module, "theoretical_covariance", 2)),
    Mutation("prop-3.2", "information × 1.3", scaled(complete_data._Expansion, "log_ratio", 1.3)),
    Mutation(
        "prop-4.2",
        "exponent doubled",
        wrapped(regularity, "log_irregular_bound", lambda true, n, *rest: true(2 * n, *rest)),
    ),
    Mutation("prop-4.5", "α × 1.002", scaled(Ratios, "best_alpha", 1.002)),
    Mutation("prop-4.6", "KL reversed", wrapped(profile, "expected_ratio", reversed_kl)),
    Mutation("prop-4.7", "constant × 5", scaled(profile, "promised_slope", 5)),
    Mutation("prop-4.7", "constant × 2.1", scaled(profile, "promised_slope", 2.1)),
    Mutation("thm-5.1", "#Sym(θ) = 10⁶", wrapped(main_theorem, "equivalents", many_symmetries)),
    Mutation("thm-5.1", "right side × 1.1", measured("local_complete_max", lambda v: v + 0.1)),
    Mutation("cor-5.2", "right side × 1.1", measured("local_complete_max", lambda v: v + 0.1)),
    Mutation(
        "rem-5.3",
        "g! / 1.2",
        wrapped(main_theorem, "_graph_log_ratios", lambda true, *given: true(*given) + 0.18),
        (),
    ),
    Mutation("prop-5.4", "exponent × 1.1", scaled(concentration, "bernstein_exponent", 1.1)),
    Mutation(
        "prop-5.5",
        "without √(nd)",
        scaled(deviations, "large_deviation_threshold", 1 / deviations.SIDE),
    ),
    Mutation("prop-5.6", "a far labelling of 0.2", measured("far_peak", lambda v: 0 * v - 1.6)),
    Mutation(
        "prop-5.7", "stays at σ", measured("profile_deviation", lambda v: v / v.mean(1)[:, None])
    ),
    Mutation("prop-5.8", "a near labelling of 0.2", measured("near_peak", lambda v: 0 * v - 1.6)),
    Mutation("prop-5.9", "right side × 1.1", measured("local_complete_max", lambda v: v + 0.1)),
    Mutation(
        "cor-5.12",
        "right side × 1.1",
        measured("local_complete_max", lambda v: v + 0.1),
        ("slow-drift",),
    ),
    Mutation("thm-6.1", "a gap of 0.15 standard errors", shifted("mle", 0.15)),
    Mutation("thm-6.2", "a gap of 0.15 standard errors", shifted("variational", 0.15)),
    Mutation("lem-C.1", "σ² for 8σ²", setting(concentration, "ABSOLUTE_VARIANCE", 1)),
    Mutation(
        "prop-C.2",
        "ε / 2",
        wrapped(deviations, "block_mean_exponent", lambda true, e, rest: true(2 * e, rest)),
    ),
    Mutation("prop-C.3", "stays at σ", measured("sum_deviation", lambda v: v / v.mean(1)[:, None])),
    Mutation("prop-C.4", "variance ÷ 32", setting(concentration, "ABSOLUTE_VARIANCE", 8 / 32)),
    Mutation(
        "lem-D.1",
        "0 only without a permutation",
        setting(profile.Trials, "is_true_class", property(lambda t: (t.other_z == t.z).all(-1))),
    ),
    Mutation(
        "lem-D.2",
        "half its constant",
        scaled(regularity, "lipschitz_constant", 0.5),
        is_false=False,
    ),
    Mutation("lem-D.2", "0.49 of its constant", scaled(regularity, "lipschitz_constant", 0.49)),
    Mutation("cor-D.3", "0.49 of M", scaled(regularity, "lipschitz_constant", 0.49)),
]


@cache
def evidence(scenario: str, replicates: int) -> Evidence:
    written = read_yaml(DEFAULT) | {"run": [scenario], "replicates": replicates}
    written |= {"smaller_replicates": replicates // 4, "probe_replicates": replicates // 10}
    [design] = loading.designs(loading.validated(written), registry.statements())
    return evidence_of(design, probed=True)


def contradicting(mutation: Mutation, scenarios: list[str], replicates: int) -> Iterator[str]:
    """The scenarios, and the problems that need none, in which the changed statement fails."""
    statement = registry.statements()[mutation.statement]
    found = [evidence(name, replicates) for name in scenarios]
    with mutation.change():
        # A fresh Evidence, since the first has kept the true theory.
        tables = [
            registry.judge_scenario(Evidence(each.estimates, None, each.probes), [statement])
            for each in found
        ]
        tables.append(registry.judge_standalone([statement], seed=1))
    for table in tables:
        failed = table[(table.verdict == CONTRADICTED) & (table.role == "as stated")]
        yield from dict.fromkeys(failed.scenario)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=1000)
    options = parser.parse_args()
    for mutation in MUTATIONS:
        where = ", ".join(contradicting(mutation, list(mutation.scenarios), options.replicates))
        outcome = f"contradicted in {where}" if where else "not contradicted"
        note = "" if mutation.is_false else " (it is still true)"
        print(f"{mutation.statement:9} {mutation.what:30} {outcome}{note}", flush=True)


if __name__ == "__main__":
    main()
