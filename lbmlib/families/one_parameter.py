"""The paper's families, built from a YAML description."""

import math
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lbmlib.arrays import Array
from lbmlib.families.base import TABULATED, Family, Interval, MStep
from lbmlib.families.curve import PROBES, Curve, stretch
from lbmlib.families.formula import checked, evaluate, number
from lbmlib.families.law import Law, tabulate
from lbmlib.families.links import Link

STEEPEST = 0.004  # the change in log psi'' between nodes of the M step's table
MOST_PIECES, MOST_FRAGILE = 64, 200


_checked = cache(checked)  # estimating a constant makes the same family many times


def _refuse_code(definition: dict[str, Any]) -> None:
    """A definition may come from a stored file, so its formulas are checked once more."""
    texts = [definition["statistic"], definition["log_base"]]
    texts += [curve[form] for curve in definition["curves"].values() for form in ("fast", "exact")]
    texts += [text for name, text in definition["sampler"].items() if name != "distribution"]
    for text in texts:
        _checked(text, ("x", "alpha", *definition["constants"]))


class OneParameterFamily(Family):
    """Made from the `definition` that `calculus.derive` returns."""

    def __init__(self, definition: dict[str, Any]) -> None:
        self.definition = definition
        _refuse_code(definition)
        self.name, self.description = definition["name"], definition["description"]
        self.constants: dict[str, float] = definition["constants"]
        self.discrete: bool = definition["discrete"]
        self.support: tuple[float, float] = tuple(definition["support"])
        self.natural_range: tuple[float, float] = tuple(definition["natural_range"])
        self._psi, self._mean, self._variance = (
            Curve(**definition["curves"][key], constants=self.constants)
            for key in ("log_partition", "mean", "variance")
        )
        self.link_name = definition.get("link")
        self.estimated = tuple(definition.get("estimated", ()))
        self._laws: dict[float, Law] = {}
        kind = "integers" if self.discrete else "numbers"
        self.support_text = f"{kind} from {self.support[0]:g} to {self.support[1]:g}"
        self.can_be_overdispersed = not (self.discrete and self.support[1] - self.support[0] == 1)

    @cached_property
    def takes_degree_correction(self) -> bool:  # type: ignore[override]
        """Whether an exposure v only shifts alpha by log v: in counts with psi'' = psi'."""
        alphas, counts = stretch(np.linspace(-1, 1, 5), *self.natural_range)[0], np.arange(4.0)
        is_count = self.discrete and np.array_equal(self.statistics(counts)[0], counts)
        return is_count and np.allclose(self.variance(alphas), self.mean(alphas), 1e-9, 0)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return type(self), (self.definition,)

    def __repr__(self) -> str:
        return f"<family {self.name} {self.constants or ''}".strip() + ">"

    def with_constants(self, **constants: float) -> Self:
        """The family at other values of its constants. Unlike `get_family`, it checks nothing."""
        changed: dict[str, Any] = {"constants": self.constants | constants}
        for key, formulas in self.definition.get("ends", {}).items():
            changed[key] = tuple(
                end if math.isinf(end) else number(formula, changed["constants"])
                for end, formula in zip(self.definition[key], formulas, strict=True)
            )
        return type(self)(self.definition | changed)

    @cached_property
    def link(self) -> Link:
        # Version 0.1.0 stored no link, and had effects only on the log of a Poisson mean.
        return Link(self.link_name or "log", self)

    def _of_x(self, key: str, x: Array) -> Array:
        if self.definition[key] == "x":
            return x
        with np.errstate(all="ignore"):
            value = evaluate(self.definition[key], {**self.constants, "x": x})
        return value if np.shape(value) == np.shape(x) else np.broadcast_to(value, np.shape(x))

    def statistics(self, x: Array) -> list[Array]:
        return [self._of_x("statistic", x)]

    def log_base(self, x: Array) -> Array:
        x = np.asarray(x, float)
        worth_a_table = self.discrete and x.size > 100 and "x" in self.definition["log_base"]
        if worth_a_table and x.min() >= 0 and (top := x.max()) < x.size / 2:
            return self._of_x("log_base", np.arange(top + 1))[x.astype(np.intp)]
        return self._of_x("log_base", x)

    def supports(self, x: Array) -> Array:
        inside = (x >= self.support[0]) & (x <= self.support[1]) & np.isfinite(x)
        return inside & (x == np.rint(x)) if self.discrete else inside

    def admits(self, alpha: Array) -> Array:
        return (alpha > self.natural_range[0]) & (alpha < self.natural_range[1])

    def log_partition(self, alpha: ArrayLike) -> Array:
        return self._psi(alpha)

    def quick_log_partition(self, alpha: Array) -> Array:
        """psi in float64 alone, for a whole table's cells: it may lose digits at extreme means."""
        return self._psi.quickly(alpha)

    def mean(self, alpha: ArrayLike) -> Array:
        return self._mean(alpha)

    def variance(self, alpha: ArrayLike) -> Array:
        return self._variance(alpha)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """Increasing means and their alphas, over all of the usable range."""
        first, last = self.definition["reach"]
        fine = stretch(np.arange(first, last, 1 / 512), *self.natural_range)[0]
        coarse = stretch(PROBES[(first <= PROBES) & (last >= PROBES)], *self.natural_range)[0]
        alphas = np.union1d(fine[self._mean.is_fragile(fine) == 0], coarse)
        means, index = np.unique(np.maximum.accumulate(self._mean(alphas)), return_index=True)
        return means, alphas[index]

    def natural(self, mean: ArrayLike) -> Array:
        means, alphas = self._table
        target = np.asarray(mean, float)
        alpha = np.interp(target, means, alphas)
        # The nodes on either side keep Newton's method from overshooting where they are sparse.
        above = means[1:-1].searchsorted(target) + 1
        low, high = alphas[above - 1], alphas[above]
        for _ in range(30):
            # Newton's method doubles the digits, so a step under 1e-7 leaves none wrong.
            before = alpha
            alpha = alpha + (target - self._mean(alpha)) / self._variance(alpha)
            alpha = np.minimum(np.maximum(alpha, low), high)
            if not np.count_nonzero(np.abs(alpha - before) > 1e-7 * np.abs(alpha) + 1e-100):
                break
        return alpha

    @cached_property
    def _m_step(self) -> MStep:
        alphas = self._table[1]
        # Where psi'' changes fast, nodes are added, so that a cubic gives alpha to nine digits.
        secants = np.diff(self._table[0]) / np.diff(alphas)
        pieces = np.abs(np.diff(np.log(secants), append=np.log(secants[-1]))) // STEEPEST + 1
        ranks = np.concatenate([[0], np.cumsum(np.minimum(pieces, MOST_PIECES))])
        alphas = np.interp(np.arange(ranks[-1] + 1), ranks, alphas)
        # Nodes that need mpmath are slow, so few of them are kept.
        fragile = np.flatnonzero(self._psi.is_fragile(alphas) | self._mean.is_fragile(alphas))
        kept = np.ones(alphas.size, bool)
        kept[fragile] = False
        kept[fragile[:: 1 + fragile.size // MOST_FRAGILE]] = kept[[0, -1]] = True
        alphas = alphas[kept]
        means = np.maximum.accumulate(self._mean(alphas))
        columns = [alphas, alphas, -self._psi(alphas), np.ones_like(alphas), -means]
        return MStep(TABULATED, np.column_stack(columns))

    def m_step(self, rough: bool = False) -> MStep:
        return self._m_step

    def on_boundary(self, alpha: Array) -> Array:
        return (alpha <= self._table[1][1]) | (alpha >= self._table[1][-2])

    def from_moments(self, mean: Array, variance: Array | None = None) -> Array:
        low, high = self._table[0][[0, -1]]
        if variance is not None:
            raise ValueError(f"the mean fixes the variance in {self.name}: remove `variance`")
        if not np.all((mean > low) & (mean < high)):
            ends = [round(end, 9) + 0 if abs(end) < 1e11 else end * math.inf for end in (low, high)]
            raise ValueError(
                f"a mean of {self.name} is strictly between {ends[0]:g} and {ends[1]:g}"
            )
        return self.natural(mean)

    def kl(self, a: ArrayLike, b: ArrayLike) -> Array:
        start, end = np.broadcast_arrays(np.asarray(a, float), np.asarray(b, float))
        value = np.array(super().kl(start, end))
        size = np.abs(self._psi(start)) + np.abs(self._psi(end))
        # Where the three terms cancel, integrate psi'' instead.
        if (near := value < 1e-5 * size).any():
            nodes, weights = np.polynomial.legendre.leggauss(32)
            share, step = (nodes + 1) / 2, (end - start)[near]
            curvature = self._variance(start[near][:, None] + step[:, None] * share)
            value[near] = step**2 * (curvature * (1 - share) * weights).sum(1) / 2
        return value

    def law(self, alpha: float) -> Law:
        """The density at alpha, on a grid that holds all of its mass."""
        if alpha not in self._laws:
            if len(self._laws) > 500:
                self._laws.clear()
            self._laws[alpha] = tabulate(
                lambda x: self.log_density(x, np.array(alpha)), *self.support, self.discrete
            )
        return self._laws[alpha]

    def sample(self, alpha: Array, size: int, rng: np.random.Generator) -> Array:
        sampler = dict(self.definition["sampler"])
        if not sampler:
            return self.law(float(alpha)).quantile(rng.random(size))
        import scipy.stats

        distribution = getattr(scipy.stats, sampler.pop("distribution"))
        values = {**self.constants, "alpha": np.float64(alpha)}
        arguments = {name: evaluate(text, values) for name, text in sampler.items()}
        return distribution.rvs(**arguments, size=size, random_state=rng)

    def quantities(self, alpha: Array) -> dict[str, Array]:
        mean, at_edge = self._mean(alpha), self.on_boundary(alpha) & self.discrete
        return {"alpha": alpha, "mean": np.where(at_edge, mean.round(9), mean)}

    def intervals(self, alpha: Array, covariance: Array, z: float) -> dict[str, Interval]:
        """Score intervals: they stay in range, and have width at a block of zeros."""
        mean, alphas = self._mean(alpha), self._table[1]
        ranks, widths = np.arange(alphas.size, dtype=float), np.diff(alphas, append=alphas[-1])

        def alpha_at(rank: Array) -> Array:
            node = np.fmax(rank, 0).astype(np.intp)  # NaN stays NaN
            return alphas[node] + (rank - node) * widths[node]

        allowance = z**2 * covariance[..., 0, 0] * self._variance(alpha)
        # Searching on the scale of the table's nodes copes with any order of magnitude.
        inner = np.interp([alpha, alpha], alphas, ranks)
        outer = np.multiply.outer([0, ranks[-1]], np.ones_like(alpha))
        for stride in 2.0 ** np.arange(56):
            # Outwards first, then by halves: a fast-growing variance admits distant means too.
            middle = inner + np.clip((outer - inner) / 2, -stride, stride)
            at = alpha_at(middle)
            inside = (self._mean(at) - mean) ** 2 <= allowance * self._variance(at)
            inner, outer = np.where(inside, middle, inner), np.where(inside, outer, middle)
        low, high = alpha_at(inner)
        ends = [alpha, np.minimum(low, alpha), np.maximum(high, alpha)]
        means = (self.quantities(end)["mean"] for end in ends)
        return {"alpha": Interval(*ends), "mean": Interval(*means)}
