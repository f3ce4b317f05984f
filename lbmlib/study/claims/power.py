"""The smallest error that a check would catch, and what would decide one that is inconclusive."""

import math
from typing import Any, NamedTuple

from lbmlib.model.size import Obstacles, grown_until
from lbmlib.study import verdicts
from lbmlib.study.claims.statement import Check
from lbmlib.study.evidence import Evidence

IN_THE_LIMIT: dict[str, Any] = {
    "wrong_rows": 0,
    "wrong_columns": 0,
    "doubtful": 0,
    "members": math.inf,
    "events": math.inf,
    "mirror_chance": 0,
}
CAUSES = {
    ("wrong_rows", "wrong_columns"): "{0.wrong:.2g} labels are expected to be wrong",
    ("doubtful",): "{0.doubtful:.2g} labels are expected to be in doubt",
    ("members",): "the smallest group expects {0.members:.2g} members",
    ("events",): "the faintest block expects {0.events:.2g} events",
    ("mirror_chance",): "a mirror image is {0.mirror_distance:.2g} standard errors away",
}


def smallest_error(check: Check, allowance: float) -> float:
    """The error that would take the band just past the tolerance and the allowance.

    It is in the discrepancy's units; for an inequality, it is a factor on the bound.
    """
    from scipy.special import betaincinv

    estimate, low, high = (float(values[-1]) for values in check.band)
    threshold = check.tolerance + allowance
    if check.form == "ratio":
        return threshold / low if low > 0 else math.inf
    if check.form == "distance" or not check.replicates:
        return threshold + high - estimate
    count = check.replicates
    least = (
        hits
        for hits in range(max(int(min(threshold, 1) * count), 1), count + 1)
        if betaincinv(hits, count - hits + 1, verdicts.RISK / 2) > threshold
    )
    return next(least, math.inf) / count


class Remedy(NamedTuple):
    reason: str
    size: str = ""
    replicates: float = math.nan


def remedy(check: Check, why: str, evidence: Evidence) -> Remedy:
    """The size, or the replicates, or both, that would decide the check."""
    design, advice = evidence.design, []
    size, replicates = "", math.nan
    if why != verdicts.FEW_REPLICATES:
        if why == verdicts.TOO_SMALL:
            why = ": ".join(filter(None, [why, _causes(check, evidence)]))
        size = _deciding_size(check, evidence)
        advice.append(f"a path on to {size}" if size else "groups that a table can tell apart")

    count = check.replicates or design.replicates
    estimate, _, high = (float(values[-1]) for values in check.band)
    growth = (verdicts.HALF_WIDTHS * (high - estimate) / check.tolerance) ** 2
    if why == verdicts.FEW_REPLICATES and not growth > 2:
        # The band is as narrow as planned, and the discrepancy is close to the tolerance.
        growth = 4
    if growth > 2:
        replicates = _round_up(count * growth)
        key = "probe_replicates" if count == design.probe_replicates < design.replicates else ""
        advice.append(f"{replicates:,.0f} {key.replace('_', ' ') or 'replicates'}")
    return Remedy(f"{why}; it needs {' and '.join(advice)}", size, replicates)


def _causes(check: Check, evidence: Evidence) -> str:
    """The obstacles that would matter even if each were alone."""
    found = evidence.obstacles[check.read_from]

    def alone(fields: tuple[str, ...]) -> Obstacles:
        return found._replace(**{k: v for k, v in IN_THE_LIMIT.items() if k not in fields})

    causes = [
        text.format(found)
        for fields, text in CAUSES.items()
        if check.allowance(alone(fields)) > check.tolerance / 4
    ]
    if (missed := evidence.missed_optima[check.read_from]) > check.tolerance / 20:
        causes.append(f"{missed:.2%} of the variational searches missed the optimum")
    return f"at {found.n} × {found.d}, {' and '.join(causes)}" if causes else ""


def _deciding_size(check: Check, evidence: Evidence) -> str:
    """Where the allowance is under half the tolerance; at least twice the present size."""
    design = evidence.design
    first, last = design.sizes[check.read_from], design.sizes[-1]

    def is_enough(n: int, d: int) -> bool:
        return check.allowance(evidence.prospects.at(n, d)) <= check.tolerance / 2

    size = grown_until(is_enough, 2 * first[0], 2 * first[1])
    if size is None:
        return ""
    n, d = (_round_up(side * size[0] / first[0]) for side in last)
    return f"{n} × {d}"


def _round_up(value: float) -> int:
    """To two significant digits."""
    unit = 10 ** max(math.floor(math.log10(value)) - 1, 0)
    return math.ceil(value / unit - 1e-9) * unit
