"""Section 4.2: where the conditional and profile ratios peak, and how sharply."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from lbmlib.arrays import Array
from lbmlib.model.labels import confusion_matrix, label_distance
from lbmlib.model.separation import distinctness
from lbmlib.study.claims.constants import Constants, Enumerable, ratios_given
from lbmlib.study.claims.statement import ROUNDING, Check, Page, Statement, inequality, with_groups
from lbmlib.study.evidence import Evidence
from lbmlib.study.verdicts import exactly, worst_mean

SIDE = 120
MATRICES = 800
LABELLINGS = 150


def _true_labels(evidence: Evidence, side: int) -> list[Array]:
    """Labels in the exact proportions, hence regular."""
    levels, theta = (np.arange(side) + 0.5) / side, evidence.thetas[-1]
    return [np.cumsum(shares[:-1]).searchsorted(levels) for shares in (theta.pi, theta.rho)]


def _perturbed(labels: Array, groups: int, count: int, rng: np.random.Generator) -> Array:
    moved, chosen = labels.copy(), rng.choice(labels.size, count, replace=False)
    moved[chosen] = (moved[chosen] + rng.integers(1, groups, count)) % groups
    return moved


def _peak(ratio: Callable[[Array], Array], start: Array, constants: Constants) -> Array:
    """The maximiser of a ratio, which is a sum over the blocks, one block at a time."""
    from scipy.optimize import minimize_scalar

    alpha, kappa = start.copy(), constants.kappa

    def loss(value: float, block: tuple[int, ...]) -> float:
        alpha[block] = value
        return -float(ratio(alpha))

    ends, options = (constants.low - kappa, constants.high + kappa), {"xatol": 1e-9 * kappa}
    for block in np.ndindex(alpha.shape):
        alpha[block] = minimize_scalar(loss, bounds=ends, args=(block,), options=options).x
    return alpha


def peaks(evidence: Evidence) -> Iterator[Check]:
    design, rng = evidence.design, evidence.design.rng("peaks")
    true = _true_labels(evidence, SIDE)
    ratios = ratios_given(design, true[0], true[1], rng)
    z, w = (
        _perturbed(labels, k, SIDE // 4, rng) for labels, k in zip(true, design.groups, strict=True)
    )
    for name, ratio in ("F", ratios.conditional), ("G", ratios.expected_conditional):
        found = _peak(partial(ratio, z=z, w=w), design.theta().alpha, Constants.of(design))
        formula = ratios.best_alpha(z, w, expected=name == "G")
        distance = np.abs(found - formula) * SIDE * np.sqrt(design.family.variance(formula))
        meaning = (
            f"The distance, in standard errors, from the formula to the optimiser's peak of {name}."
        )
        yield Check(f"peak of {name}", meaning, exactly(distance.max()), 0.01, "fact")


def expectation(evidence: Evidence) -> Iterator[Check]:
    design, rng, theta = evidence.design, evidence.design.rng("expectation"), evidence.thetas[-1]
    small = Enumerable.of(design)
    z, w = small.every_z[-2, 0], small.every_w[0, len(small.every_w[0]) // 3]
    alpha = 0.7 * theta.alpha + 0.3 * theta.alpha[::-1]
    rows = confusion_matrix(small.z, z, design.groups[0])
    columns = confusion_matrix(small.w, w, design.groups[1])
    divergences = design.family.kl(theta.alpha[:, :, None, None], alpha)
    formula = -z.size * w.size * np.einsum("ka,lb,klab->", rows, columns, divergences)
    matrices = [ratios_given(design, small.z, small.w, rng) for _ in range(MATRICES)]
    draws = np.array([ratios.conditional(alpha, z, w) for ratios in matrices])
    meaning = "The distance from the formula for G to the mean of F, in standard deviations of F."
    band = worst_mean(((draws - formula) / draws.std())[None, :, None])
    yield Check("G is the mean of F", meaning, band, 0.25, "fact")
    profile = matrices[0].expected_profile(small.every_z, small.every_w)
    yield _zero_on_true_class("Λ̃", -profile / distinctness(design.family, theta), small)


def weighted_divergence(evidence: Evidence) -> Iterator[Check]:
    (g, m), alpha, small = (
        evidence.design.groups,
        evidence.thetas[-1].alpha,
        Enumerable.of(evidence.design),
    )
    a, b = confusion_matrix(small.z, small.every_z, g), confusion_matrix(small.w, small.every_w, m)
    eta = (alpha - alpha.mean()) / alpha.std()
    weight, first, second = (a.mT @ eta**power @ b for power in range(3))
    # The least weighted sum of squares, over every choice of the other matrix.
    least = (second - first**2 / np.maximum(weight, 1e-300)).sum((2, 3))
    yield _zero_on_true_class("the divergence", least, small)


def _zero_on_true_class(what: str, values: Array, small: Enumerable) -> Check:
    wrong = np.where(
        small.is_true_class, np.abs(values) > ROUNDING**2 * 100, values <= ROUNDING**2 * 100
    )
    meaning = f"The number of labellings at which {what} has the wrong sign, or is wrongly 0. None."
    return Check("zero only on the true class", meaning, exactly(wrong.sum()), 0.5, "fact")


def separation(evidence: Evidence) -> Iterator[Check]:
    design, rng, theta = evidence.design, evidence.design.rng("separation"), evidence.thetas[-1]
    c, true = theta.smallest_proportion, _true_labels(evidence, SIDE)
    ratios, slope = (
        ratios_given(design, true[0], true[1], rng),
        c * distinctness(design.family, theta) / 4,
    )
    radius, sides = max(int(c / 4 * SIDE), 1), list(zip(true, design.groups, strict=True))
    counts = rng.integers(0, [[radius + 1], [SIDE]], (LABELLINGS, 2, 2)).reshape(-1, 2)
    pairs = [
        [_perturbed(*side, count, rng) for side, count in zip(sides, pair, strict=True)]
        for pair in counts
    ]
    for index, (labels, groups) in enumerate(sides):
        for k, l in np.argwhere(~np.eye(groups, dtype=bool)):  # worst cases: one item, or a merger
            for chosen in np.arange(SIDE) == np.argmax(labels == k), labels == k:
                pairs.append(
                    [np.where(chosen, l, labels) if at == index else true[at] for at in (0, 1)]
                )
    wrong = np.array(
        [
            [label_distance(t, moved, k) for (t, k), moved in zip(sides, pair, strict=True)]
            for pair in pairs
        ]
    )
    z, w = np.swapaxes(pairs, 0, 1)
    drop, near = -ratios.expected_profile(z, w), wrong.max(1) <= radius
    moved = near & (wrong.sum(1) > 0)
    what = "The largest ratio of the promised drop in Λ̃ to the actual one, {} the truth."
    yield inequality(
        "near the truth", what.format("near"), slope * SIDE * wrong[moved].sum(1) / drop[moved]
    )
    yield inequality(
        "far from the truth", what.format("far from"), slope * c / 4 * SIDE**2 / drop[~near]
    )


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
            with_groups(6),
            restated=True,
        ),
        Statement(
            "prop-4.6",
            "G peaks at the true labels",
            r"""$$G=-nd\sum_{k,l,k',l'}R_g[k,k']R_m[l,l']\,\mathrm{KL}(\alpha^*_{kl},
            \alpha_{k'l'})\le 0,$$ and $\tilde\Lambda=0$ exactly on the class of the true
            labels.""",
            "The formula is compared with the mean of F over 800 small matrices, and every "
            "labelling of one of them is listed.",
            expectation,
            with_groups(3),
            restated=True,
        ),
        Statement(
            "prop-4.7",
            "The peak is well separated",
            r"""With $r_z$ rows and $r_w$ columns mislabelled, each counted once,
            $$\tilde\Lambda\le-\frac{c\,\delta(\alpha^*)}{4}(d\,r_z+n\,r_w)$$ within some radius
            $C$ of the truth, and $\tilde\Lambda\le-B\,nd$ beyond it. The paper names neither
            constant; tested here are $C=c/4$ and $B=Cc\delta/4$.""",
            "At 120 × 120: 300 random perturbations of every size, every kind of single move, and "
            "every merger of two groups.",
            separation,
            with_groups(6),
            restated=True,
        ),
        Statement(
            "lem-D.1",
            "A confusion-weighted divergence vanishes only at permutations",
            r"""If $\eta$ has distinct rows and distinct columns, $f(x,y)=0$ only when $x=y$, and
            no row of the confusion matrices $A$ and $B$ is zero, then
            $$\sum_{k,l,k',l'}A_{kk'}B_{ll'}f(\eta_{kl},\bar\eta_{k'l'})=0$$ exactly when $A$ and
            $B$ are permutations that carry $\eta$ to $\bar\eta$.""",
            r"""With $f(x,y)=(x-y)^2$ the sum is minimised over $\bar\eta$ in closed form, for the
            confusion matrices of every labelling of a small matrix.""",
            weighted_divergence,
            with_groups(3),
        ),
    ),
)
