"""Checks that a family's description is that of one probability law."""

from collections.abc import Iterable

import numpy as np

from lbmlib.families.curve import stretch
from lbmlib.families.one_parameter import OneParameterFamily

DRAWS = 100_000
STANDARD_ERRORS = 6
QUADRATURE_ERROR = 1e-5
UNBOUNDED = 1e11  # a range of means that goes past this has no end
# By whether the means have a lower end and an upper end, the link that maps them onto the line.
LINKS = {(False, False): "identity", (True, False): "log", (True, True): "logit"}


def check_density(family: OneParameterFamily, alphas: Iterable[float] = ()) -> None:
    """Raises a ValueError unless the density sums to 1 at `alphas` and at three other points."""
    for alpha in _points(family, alphas):
        total = family.law(alpha).mass.sum()
        if not abs(total - 1) < QUADRATURE_ERROR:
            raise ValueError(
                f"the density sums to {total:.6g}, not 1, at alpha = {alpha:.4g}: "
                "mend log_partition, log_base, statistic (x unless given) or the support"
            )


def check_link(family: OneParameterFamily) -> None:
    """Raises a ValueError unless any effect leaves a mean inside its range."""
    low, high = family.mean(stretch(np.array(family.definition["reach"]), *family.natural_range)[0])
    suited = LINKS.get((abs(low) < UNBOUNDED, abs(high) < UNBOUNDED))
    if family.link_name not in (None, suited):
        raise ValueError(
            f"link: the mean runs from {round(low, 9):.3g} to {high:.3g}, and effects on the "
            f"{family.link_name} scale do not fit that range: use {suited or 'no link'}"
        )


def check_sampler(family: OneParameterFamily, alphas: Iterable[float] = ()) -> None:
    """Raises a ValueError unless draws have the mean psi' and the variance psi''."""
    if name := family.definition["sampler"].get("distribution"):
        import scipy.stats

        kinds = (scipy.stats.rv_continuous, scipy.stats.rv_discrete)
        if not isinstance(getattr(scipy.stats, name, None), kinds):
            raise ValueError(f"sampler: '{name}' is not a distribution in scipy.stats")
    rng = np.random.default_rng(0)
    for alpha in _points(family, alphas):
        try:
            with np.errstate(all="ignore"):
                draws = np.asarray(family.sample(np.array(alpha), DRAWS, rng), float)
        except (TypeError, ValueError) as error:
            reason = str(error).split(". ")[0].removeprefix("_parse_args_rvs() ")
            raise ValueError(f"sampler: {name} fails at alpha = {alpha:.4g}: {reason}") from None
        [statistic], law = family.statistics(draws), family.law(alpha)
        mean, variance = float(family.mean(alpha)), float(family.variance(alpha))
        deviations = family.statistics(law.points[law.mass > 0])[0] - mean
        fourth = float(law.mass[law.mass > 0] @ deviations**4)
        for moment, symbol, seen, wanted, spread in (
            ("mean", "psi'", statistic.mean(), mean, variance),
            ("variance", "psi''", np.mean((statistic - mean) ** 2), variance, fourth - variance**2),
        ):
            # The second term covers counts so rare that the normal approximation fails.
            allowed = STANDARD_ERRORS * (np.sqrt(abs(spread) / DRAWS) + family.discrete / DRAWS)
            if not abs(seen - wanted) <= allowed:
                raise ValueError(
                    f"sampler: at alpha = {alpha:.4g} the {moment} of the statistic is {seen:.4g}, "
                    f"but {symbol} gives {wanted:.4g}. Is a rate written for a scale?"
                )
        if not family.supports(draws).all():
            raise ValueError(f"sampler: it draws values that are not {family.support_text}")


def _points(family: OneParameterFamily, alphas: Iterable[float]) -> list[float]:
    spread = stretch(np.array([-0.9, 0.2, 0.8]), *family.natural_range)[0]
    return list(dict.fromkeys(map(float, [*alphas, *spread])))
