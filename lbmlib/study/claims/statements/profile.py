"""Section 4: the conditional and profile likelihood ratios."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family, OneParameterFamily
from lbmlib.model.labels import confusion_matrix, label_distance
from lbmlib.model.parameters import Parameters
from lbmlib.model.separation import distinctness
from lbmlib.study.claims.constants import Constants, Trials, even_labels, perturbed, ratios_given
from lbmlib.study.claims.statement import (
    IN_PAPER,
    PRECISE,
    WITH_GROUPS,
    Check,
    Page,
    Statement,
    inequality,
    no_exceptions,
)
from lbmlib.study.evidence import Evidence
from lbmlib.study.prospects import rounding
from lbmlib.study.verdicts import exactly

SIDE = 120
PROBLEMS = 20  # of random labels and parameters, for the mean of F
LABELLINGS = 150
ZERO = 1e-3  # of the least drop that one wrong cell can make
MOVED = 1e-6  # of a group: small enough to give the slope at the truth


def _peak(ratio: Callable[[Array], Array], start: Array, ends: tuple[float, float]) -> Array:
    """The maximiser of a ratio, which is a sum over the blocks, one block at a time."""
    from scipy.optimize import minimize_scalar

    alpha, width = start.copy(), ends[1] - ends[0]

    def loss(position: float, block: tuple[int, ...]) -> float:
        alpha[block] = ends[0] + position * width
        return -float(ratio(alpha))

    for block in np.ndindex(alpha.shape):
        found = minimize_scalar(loss, bounds=(0, 1), args=(block,), options={"xatol": 1e-9})
        loss(found.x, block)
    return alpha


def peaks(evidence: Evidence) -> Iterator[Check]:
    design, rng, theta = evidence.design, evidence.design.rng("peaks"), evidence.thetas[-1]
    _, alphas, kappas, _ = Constants.of(design)
    room = kappas[3 * len(kappas) // 5]
    ends = alphas[0] - room, alphas[-1] + room
    true = even_labels(design, SIDE)
    ratios = ratios_given(design, *true, rng)
    z, w = (perturbed(*side, SIDE // 4, rng) for side in zip(true, design.groups, strict=True))
    # A peak cannot be placed more finely than the rounding of the values allows.
    tolerance = max(0.01, 10 * math.sqrt(rounding(design, SIDE**2)))
    for name, ratio in ("F", ratios.conditional), ("G", ratios.expected_conditional):
        found = _peak(partial(ratio, z=z, w=w), theta.alpha, ends)
        formula = ratios.best_alpha(z, w, expected=name == "G").clip(*ends)
        gain = max(float(ratio(found, z, w) - ratio(formula, z, w)), 0)
        yield Check(
            f"peak of {name}",
            f"The root of twice what an optimiser gains in {name} over the formula: the standard "
            "errors between the formula and the peak.",
            exactly(math.sqrt(2 * gain)),
            tolerance,
            "fact",
            quantity="distance, in standard errors",
            catches="a peak {:.2g} standard errors off".format,
        )


def expected_ratio(
    family: Family, truth: Array, alpha: Array, rows: Array, columns: Array
) -> float:
    """Proposition 4.6's formula for G / nd, from the two confusion matrices."""
    divergences = family.kl(truth[:, :, None, None], alpha)
    return -float(np.einsum("ka,lb,klab->", rows, columns, divergences))


def _mean_log_ratios(family: OneParameterFamily, truth: Array, alpha: Array) -> Array:
    """E log(phi(X; alpha_ab) / phi(X; truth_kl)), integrated over the density: (k, l, a, b)."""
    means = np.empty(truth.shape + alpha.shape)
    for block, true in np.ndenumerate(truth):
        points, mass, *_ = family.law(float(true))
        statistic = mass[mass > 0] @ family.statistics(points[mass > 0])[0] / mass.sum()
        psi = family.log_partition
        means[block] = (alpha - true) * statistic - psi(alpha) + psi(true)
    return means


def expectation(evidence: Evidence) -> Iterator[Check]:
    design, rng, theta = evidence.design, evidence.design.rng("expectation"), evidence.thetas[-1]
    (g, m), (family, alphas, *_) = design.groups, Constants.of(design)
    true_z, true_w = even_labels(design, 40)
    errors = []
    for _ in range(PROBLEMS):
        alpha = rng.uniform(alphas[0], alphas[-1], (g, m))
        z, w = rng.integers(g, size=40), rng.integers(m, size=40)
        of_blocks = _mean_log_ratios(family, theta.alpha, alpha)
        of_cells = of_blocks[true_z[:, None], true_w, z[:, None], w]
        confusions = confusion_matrix(true_z, z, g), confusion_matrix(true_w, w, m)
        errors.append(expected_ratio(family, theta.alpha, alpha, *confusions) / of_cells.mean() - 1)
    yield Check(
        "G is the mean of F",
        "The largest relative distance from the formula for G to the mean of F.",
        exactly(np.abs(errors).max()),
        1e-3,
        "fact",
        quantity="relative error",
        catches="a formula wrong by {:.1%}".format,
    )
    small = Trials.of(design, rng)
    ratios = ratios_given(design, small.z, small.w, rng)
    drops = -ratios.expected_profile(small.other_z, small.other_w)
    yield _zero_on_true_class("Λ̃", drops / distinctness(family, theta), small)


def weighted_divergence(evidence: Evidence) -> Iterator[Check]:
    (g, m), theta = evidence.design.groups, evidence.thetas[-1]
    small = Trials.of(evidence.design, evidence.design.rng("divergence"))
    a, b = confusion_matrix(small.z, small.other_z, g), confusion_matrix(small.w, small.other_w, m)
    eta = theta.alpha - theta.alpha.mean()
    weight, first, second = (a.mT @ eta**power @ b for power in range(3))
    # The least weighted sum of squares, over every choice of the other matrix.
    least = (second - first**2 / np.maximum(weight, 1e-300)).sum((2, 3))
    apart = distinctness("gaussian_known_variance", Parameters(theta.pi, theta.rho, eta))
    yield _zero_on_true_class("the divergence", least * small.z.size * small.w.size / apart, small)


def _zero_on_true_class(what: str, values: Array, small: Trials) -> Check:
    wrong = np.where(small.is_true_class, np.abs(values) > ZERO, ~(values > ZERO))
    return no_exceptions(
        "zero only on the true class", f"{what} has the wrong sign, or is wrongly 0", wrong
    )


def promised_slope(family: Family, theta: Parameters) -> float:
    """Proposition 4.7's c delta / 4."""
    return theta.smallest_proportion * distinctness(family, theta) / 4


def least_slope(family: Family, alpha: Array, c: float) -> float:
    """The least drop in Lambda tilde for each cell of a row moved, near c/2-regular true labels.

    The worst true labels give all column groups but one the share c/2.
    """
    source, target = np.nonzero(~np.eye(len(alpha), dtype=bool))
    means = family.mean(alpha)
    mixed = family.natural((means[target] + MOVED * means[source]) / (1 + MOVED))
    drops = family.kl(alpha[source], mixed) + family.kl(alpha[target], mixed) / MOVED
    spare = 1 - alpha.shape[1] * c / 2
    return float((c / 2 * drops.sum(1) + spare * drops.min(1)).min())


def separation(evidence: Evidence) -> Iterator[Check]:
    design, rng, theta = evidence.design, evidence.design.rng("separation"), evidence.thetas[-1]
    family, c = design.family, theta.smallest_proportion
    low, high = theta.alpha.min(), theta.alpha.max()
    # The worst parameter: two row groups that differ a little, and in one column group only.
    alike = Parameters([c, 1 - c], [c, 1 - c], [[low, high], [low, 0.95 * high + 0.05 * low]])
    slopes = [
        promised_slope(family, each) / least_slope(family, alpha, c)
        for each in (theta, alike)
        for alpha in (each.alpha, each.alpha.T)
    ]
    what = "The largest ratio of the promised drop in Λ̃ to the actual one, next to the truth."
    yield inequality("near the truth", what, np.array(slopes))

    true = even_labels(design, SIDE)
    sides = list(zip(true, design.groups, strict=True))
    tried = [
        [perturbed(*side, int(rng.integers(SIDE)), rng) for side in sides]
        for _ in range(LABELLINGS)
    ]
    for k, l in product(*map(range, design.groups)):  # mergers
        tried += [[np.where(true[0] == k, 0, true[0]), np.where(true[1] == l, 0, true[1])]]
    far = [
        pair
        for pair in tried
        if any(label_distance(t, z, groups) for (t, groups), z in zip(sides, pair, strict=True))
    ]
    drops = -ratios_given(design, *true, rng).expected_profile(*np.swapaxes(far, 0, 1))
    is_flat = ~(drops > ZERO * distinctness(family, theta))
    yield no_exceptions("far from the truth", "Λ̃ is not below 0", is_flat)


TRIED = """With up to three groups a side, every labelling of a small matrix is listed; with more,
    renamings, mergers, single moves and random labellings."""

PAGE = Page(
    "Conditional and profile likelihood ratios",
    (
        Statement(
            "prop-4.5",
            "Where F and G peak in α",
            r"""Let $F=\log p(x|z,w;\alpha)-\log p(x|z^*,w^*;\alpha^*)$, and $G$ its mean given
            the true labels. $F$ peaks at $(\psi')^{-1}(\hat{x})$, with $\hat{x}$ the block means,
            and $G$ at $(\psi')^{-1}(\bar{x})$, with
            $$\bar{x}_{kl}=\frac{[R_g^T\psi'(\alpha^*)R_m]_{kl}}{\hat\pi_k\hat\rho_l}.$$
            Their maxima are $\Lambda$ and $\tilde\Lambda$.""",
            "A bounded scalar optimiser searches each block of a 120 × 120 matrix, a quarter of "
            "whose labels are wrong.",
            peaks,
            IN_PAPER + WITH_GROUPS + PRECISE,
            restated=True,
        ),
        Statement(
            "prop-4.6",
            "G peaks at the true labels",
            r"""$$G=-nd\sum_{k,l,k',l'}R_g[k,k']R_m[l,l']\,\mathrm{KL}(\alpha^*_{kl},
            \alpha_{k'l'})\le 0,$$ and $\tilde\Lambda=0$ exactly on the class of the true
            labels.""",
            r"""At 20 random $(\alpha,z,w)$, the formula is compared with the mean of $F$,
            integrated cell by cell over the density. """
            + TRIED,
            expectation,
            IN_PAPER + WITH_GROUPS,
            restated=True,
        ),
        Statement(
            "prop-4.7",
            "The peak is well separated",
            r"""Let the true labels be $c/2$-regular. With $r_z$ rows and $r_w$ columns mislabelled,
            each counted once,
            $$\tilde\Lambda\le-\frac{c\,\delta(\alpha^*)}{4}(d\,r_z+n\,r_w)$$ within some radius
            $C$ of the truth, and $\tilde\Lambda\le-B\,nd$ beyond it, for some $B>0$.""",
            r"""The paper names neither constant. Some $C$ exists if the slope of $\tilde\Lambda$ at
            the truth is steeper than the bound's, so that slope is computed: for every pair of
            groups, at the worst regular true labels, for the scenario's $\alpha$ and for the worst
            one. Some $B$ exists if $\tilde\Lambda<0$ away from the truth, which is tried on 150
            random labellings and on mergers of groups.""",
            separation,
            IN_PAPER + WITH_GROUPS,
            restated=True,
        ),
        Statement(
            "lem-D.1",
            "A confusion-weighted divergence vanishes only at permutations",
            r"""If $\eta$ has distinct rows and distinct columns, $f(x,y)=0$ only when $x=y$, and
            no row of the confusion matrices $A$ and $B$ is zero, then
            $$\sum_{k,l,k',l'}A_{kk'}B_{ll'}f(\eta_{kl},\bar\eta_{k'l'})=0$$ exactly when $A$ and
            $B$ are permutations that carry $\eta$ to $\bar\eta$.""",
            r"With $f(x,y)=(x-y)^2$ the sum is minimised over $\bar\eta$ in closed form. " + TRIED,
            weighted_divergence,
            IN_PAPER + WITH_GROUPS,
        ),
    ),
)
