"""Several chains from a fit, numbered like it, and run until they agree."""

from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array, one_hot
from lbmlib.compiled import in_threads
from lbmlib.inference.cells import Cells
from lbmlib.inference.uncertainty.gibbs import NO_PULLS, Chain, Half, Labels, Trace, run
from lbmlib.inference.uncertainty.prior import Prior
from lbmlib.inference.variational.search import Fit
from lbmlib.model.labels import align_each

CHAINS = 4
MOST_DRAWS, FEWEST_DRAWS = 1000, 400  # over all chains
WARM_UP = 0.2  # of the draws, run first and thrown away: a chain begins at a peak
AGREED, ENOUGH = 1.05, 200  # an R-hat, and effective draws, at which the chains stop
LONGER = 4  # times as many sweeps in each further round
WORK = 1e9  # multiplications in a round, at most: about a quarter of a second
BATCHES = 5  # of a chain, whose means show how much its draws are worth


class Diagnostics(NamedTuple):
    r_hat: float  # of the worst parameter
    effective_draws: float  # likewise
    sweeps: int  # over all chains


def sweep_work(cells: Cells, g: int, m: int) -> float:
    """About what a sweep costs, in multiplications: scores, exponentials, and the blocks' draws."""
    (n, d), layers = cells.shape, cells.layers.count
    return (n + d) * g * m * layers * 2 + 50 * (n * g + d * m) + 2500 * g * m + 5000


def sample(
    cells: Cells,
    fit: Fit,
    rng: np.random.Generator,
    most_work: float = WORK,
    pulls: tuple[Array, Array] = (NO_PULLS, NO_PULLS),
) -> tuple[Trace, Diagnostics]:
    """Draws of the posterior, chain after chain."""
    work, sweeps, spacing = sweep_work(cells, *fit.theta.groups), 0, 1
    unit = CHAINS * BATCHES * 2
    each = int(np.clip(most_work / work, FEWEST_DRAWS, MOST_DRAWS)) // unit * unit // CHAINS
    skipped = int(WARM_UP * each)
    rows, columns = map(one_hot, fit.labels, fit.theta.groups)
    halves = Half(rows, cells.sums(columns), pulls[0]), Half(columns, cells.T.sums(rows), pulls[1])
    start = Chain.at(cells.scoring.rule(), fit.theta.alpha, *halves)
    prior = Prior.of(cells, start.totals)
    chains = [(deepcopy(start), stream) for stream in rng.spawn(CHAINS)]
    assert cells.layers.packed  # made once, before the threads ask for it

    def advance(task: tuple[Chain, np.random.Generator]) -> Trace:
        chain, stream = task
        run(cells, prior, chain, 1, skipped * spacing, stream)
        return renumbered(run(cells, prior, chain, each, spacing, stream), fit)

    while True:
        alphas, *sides = zip(*in_threads(advance, chains), strict=True)
        r_hat, effective = convergence(np.reshape(alphas, (CHAINS, each, -1)))
        done = CHAINS * (skipped + each) * spacing
        sweeps, spacing = sweeps + done, spacing * LONGER
        if (r_hat <= AGREED and effective >= ENOUGH) or LONGER * done * work > most_work:
            trace = Trace(np.concatenate(alphas), *map(_joined, sides))
            return trace, Diagnostics(r_hat, effective, sweeps)


def _joined(chains: Sequence[Labels]) -> Labels:
    drawn, chances = zip(*chains, strict=True)
    return Labels(np.concatenate(drawn), np.mean(chances, 0).clip(max=1))


def renumbered(trace: Trace, fit: Fit) -> Trace:
    """Undoes label switching: each draw's groups get the numbers that best match the fit's."""
    orders, sides = [], []
    for side, own, groups in zip(trace[1:], fit.labels, fit.theta.groups, strict=True):
        order = align_each(np.broadcast_to(own, side.drawn.shape), side.drawn, groups)[0]
        if (order != np.arange(groups)).any():
            drawn = np.take_along_axis(order.argsort(1).astype(np.int8), side.drawn, 1)
            # The chain's own average mixes the numberings, so its draws are counted instead.
            side = Labels(drawn, np.array([(drawn == k).mean(0) for k in range(groups)]))
        orders.append(order)
        sides.append(side)
    draw = np.arange(len(trace.alpha))[:, None, None]
    return Trace(trace.alpha[draw, orders[0][:, :, None], orders[1][:, None, :]], *sides)


def convergence(draws: Array) -> tuple[float, float]:
    """The largest split R-hat and the fewest effective draws, of (chains, draws, parameters).

        R-hat^2 = 1 + variance of the half-chains' means / variance within them,
        effective draws = batches x variance of the draws / variance of the batches' means.

    Each parameter's tails are cut first, since an emptied group draws from a very wide prior.
    """
    chains, each, count = draws.shape
    values = draws.reshape(-1, count).T
    low, high = np.sort(values)[:, [chains * each // 20, -chains * each // 20]].T[..., None]
    values = ((np.clip(values, low, high) - low) / (high - low + 1e-300))[(high > low)[:, 0]]
    halves = values.reshape(len(values), 2 * chains, each // 2)
    r_hat = np.sqrt(1 + halves.mean(2).var(1, ddof=1) / (halves.var(2).mean(1) + 1e-9))
    batches = values.reshape(len(values), chains * BATCHES, each // BATCHES).mean(2)
    effective = chains * BATCHES * values.var(1) / batches.var(1, ddof=1)
    return float(r_hat.max(initial=1)), float(effective.min(initial=chains * each))
