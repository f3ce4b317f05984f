"""Two neighbouring groups, under models in which a group's members differ.

Only the line through the two groups' alphas decides between them. Put each of their rows somewhere
on that line. The fit says that the rows stand at two points. Its rivals are

    two clouds:  p N(c_1, s_1^2) + (1 - p) N(c_2, s_2^2),     one cloud:  N(c, s^2).

Likelihoods sum over the rows' groups and places, so they do not rest on the fit's labels, which are
wrong just where a cloud reaches into the other group. Distances are in standard errors of one
average row. Shapes are those of the rows.
"""

from typing import NamedTuple, Self

import numpy as np

from lbmlib.arrays import Array, log_sum_exp
from lbmlib.inference.cells import Cells
from lbmlib.inference.scoring import Scoring

APART = 9.0  # standard deviations, as seen, between groups that cannot have traded members
MOST_PAIRS = 8  # the closest, on a side
STEP, REACH, ACROSS = 0.5, 12.0, 10.0  # of the nodes: between two, past a group, between the groups
WIDTHS = np.array([0.3, 0.7, 1.1, 1.6, 2.3, 3.3, 4.7])  # of a cloud: the first stands for a point
POINT = 0.7  # the prior chance of that first
RULED_OUT = 6.0  # nats below the likeliest width: odds of 400 to 1
LONE_WIDTHS = np.geomspace(0.5, 7, 18)  # of a single cloud
ITERATIONS = 20
MOST_ROWS = 20_000  # that stand for a longer side, where they cannot be pooled
NEGLIGIBLE = 1e-3  # a chance of being in either group
ALIKE = 0.15  # rows that differ by less, in place and in the log of their information, are pooled


class Moves(NamedTuple):
    """What J rivals, each with its own widths, make of C groups."""

    chances: Array  # (J,): given the rows
    sums: Array  # (J, C, m, R): the change in the layers of each group's average row


def closest_pairs(scores: Array, labels: Array) -> list[list[int]]:
    """The groups that might trade members, from the rows' log-likelihoods (g, n) in each.

    The log-odds of k against h differ by some D^2 between the two groups. Under the model their
    standard deviation in each is D, and it counts as that unless it is seen to be more.
    """
    g = len(scores)
    means, deviations = np.zeros((2, g, g))
    for k in np.unique(labels):
        own = scores.compress(labels == k, 1)
        means[k], deviations[k] = (own[k] - own).mean(1), (own[k] - own).std(1)
    squares = np.maximum(means + means.T, 1e-12)
    deviations = np.maximum(deviations, np.sqrt(squares))
    pairs = np.transpose(np.triu_indices(g, 1))
    distances = (2 * squares / (deviations + deviations.T))[*pairs.T]
    closest = distances.argsort()[:MOST_PAIRS]
    return pairs[closest[distances[closest] < APART]].tolist()


def rivals(cells: Cells, memberships: Array, sums: Array) -> tuple[Moves, float]:
    """For the memberships (2, n) of a pair, and the rows' sums (m, R, n). Also the pair's gap: the
    log-likelihood of two points or clouds, less that of one cloud.

    A row counts by its chance of being in either group, which keeps the others out without a bias.
    """
    totals = np.einsum("ki,lri->klr", memberships, sums)
    average = totals.sum(0) / memberships.sum()
    # Half a row more keeps a block of zeros off the boundary, where alpha is infinite.
    line = Line.through(cells, cells.scoring.best(totals + average / 2), average)
    rows = Rows.on(line, cells.scoring, memberships, sums)

    widths = np.stack(np.meshgrid(WIDTHS, WIDTHS), -1).reshape(-1, 2)
    two = Clouds.fitted(line, rows, widths, start=np.eye(2))
    one = Clouds.fitted(line, rows, LONE_WIDTHS[:, None], start=np.ones((1, 2)))
    evidence, chances = two.weighed(widths)
    averages = _averages(two.members, rows.sums)
    return Moves(chances, averages - averages[0]), float(evidence - one.log_likelihoods.max())


def strays(cells: Cells, line: "Line", own: Array, others: Array, sums: Array) -> Moves:
    """One group as the widest cloud that its rows allow, beside the others as they were fitted.

    `own` (n,) are its memberships, and `others` (n,) the rows' log-likelihoods outside it. A cloud
    that points past a neighbour, and not at it, loses members that the pair's line cannot show.
    What is left of it can look calm, so a width counts unless it is ruled out.
    """
    some = slice(None, None, 1 + own.size // MOST_ROWS)
    own, others, sums = own[some], others[some], sums[..., some]
    scores = np.tensordot(cells.scoring.coefficients(line.alphas), sums)
    top = np.maximum(scores.max(0), others)
    counts, alike = np.array([own, 1 - own]), np.ones(own.size)
    rows = Rows(counts, sums, alike, np.exp(scores - top), np.exp(others - top))
    cloud = Clouds.fitted(line, rows, WIDTHS[:, None], start=np.array([[1.0, 0.0]]))
    widest = np.flatnonzero(cloud.log_likelihoods >= cloud.log_likelihoods.max() - RULED_OUT)[-1:]
    moved = _averages(cloud.members[widest], sums) - _averages(own[None, None], sums)
    return Moves(np.ones(widest.size), moved)


def _averages(members: Array, sums: Array) -> Array:
    """The average row (J, C, m, R) of each of the clouds (J, C, N)."""
    return np.tensordot(members, sums, (2, 2)) / np.maximum(members.sum(2), 1)[..., None, None]


class Line(NamedTuple):
    """Evenly spaced nodes on alpha_1 + t (alpha_2 - alpha_1), as far as the family's range goes."""

    alphas: Array  # (Q, m, ...)
    places: Array  # (Q,)
    centres: Array  # (2,): the groups' places
    ends: Array  # (2, m, ...): their alphas
    unit: float  # standard errors in 1 of `places`: over 1 if the groups are very far apart

    @classmethod
    def through(cls, cells: Cells, ends: Array, average: Array, unit: float = 1.0) -> Self:
        """For rows whose sums are about `average` (m, R). dt is sqrt(step' I(t) step) dt long."""
        scoring = cells.scoring
        step = ends[1] - ends[0]

        def at(t: Array) -> Array:
            return ends[0] + np.multiply.outer(t, step)

        def speeds(t: Array) -> Array:
            per_layer, along = scoring.information(at(t)), step.reshape(len(step), -1)
            layers = average[:, -per_layer.shape[-1] :]
            return np.sqrt(np.einsum("qlstr,ls,lt,lr->q", per_layer, along, along, layers).clip(0))

        distance = max(speeds(np.array([0.5]))[0], 0.1)
        unit = max(distance / ACROSS, unit, 1)
        # Values of t, closest near the groups, from which the nodes are interpolated.
        beyond = 2 * REACH * unit / distance * np.linspace(0, 1, 41)[1:] ** 2
        t = np.concatenate([-beyond[::-1], np.linspace(0, 1, 21), 1 + beyond])
        t = t[cells.family.admits(at(t)).all(1)]
        # Far along a steep line the information overflows, long after the last node.
        with np.errstate(over="ignore", invalid="ignore"):
            pieces = np.fmin(speeds((t[1:] + t[:-1]) / 2) * np.diff(t) / unit, 100 * REACH)
        lengths = np.append(0, np.cumsum(pieces))
        centres = np.interp([0, 1], t, lengths)
        low, high = max(centres[0] - REACH, 0), min(centres[1] + REACH, lengths[-1])
        places = np.linspace(low, high, int((high - low) / STEP) + 2)
        return cls(at(np.interp(places, lengths, t)), places, centres, ends, unit)


class Rows(NamedTuple):
    """A pair's rows, with those that are alike pooled, so that a long table costs no more."""

    counts: Array  # (2, N): in each group
    sums: Array  # (m, R, N): averages
    information: Array  # (N,): on a row's place, where that of an average row is 1
    likelihoods: Array  # (Q, N): at each node, up to a factor for each row
    elsewhere: Array | float = 0.0  # (N,): the same in the groups that are not on the line

    @classmethod
    def on(cls, line: Line, scoring: Scoring, memberships: Array, sums: Array) -> Self:
        is_near = memberships.sum(0) > NEGLIGIBLE
        memberships, sums = memberships[:, is_near], sums[..., is_near]
        alphas = np.array([*line.ends, line.ends.mean(0)])
        first, second, middle = np.tensordot(scoring.coefficients(alphas), sums)
        # A row's log-likelihood is nearly a parabola in t, which three values give.
        curvature = np.maximum(4 * (2 * middle - first - second), 0.01)
        place = (second - first) / np.sqrt(curvature) / line.unit
        # Both roundings in one key.
        kinds = np.rint(place / ALIKE) + 1e6 * np.rint(np.log(curvature) / ALIKE)
        kinds, weights = np.unique(kinds, return_inverse=True)[1], memberships.sum(0)

        def pooled(values: Array) -> Array:
            totals = [np.bincount(kinds, own) for own in values.reshape(-1, kinds.size)]
            return np.reshape(totals, (*values.shape[:-1], -1))

        sums = pooled(weights * sums) / pooled(weights)
        information = pooled(weights * curvature) / pooled(weights)
        information /= np.average(curvature, weights=weights)
        scores = np.tensordot(scoring.coefficients(line.alphas), sums)
        return cls(pooled(memberships), sums, information, np.exp(scores - scores.max(0)))


class Clouds(NamedTuple):
    """J mixtures of C normal clouds on a line."""

    log_likelihoods: Array  # (J,)
    members: Array  # (J, C, N): the rows that each cloud takes

    @classmethod
    def fitted(cls, line: Line, rows: Rows, widths: Array, start: Array) -> Self:
        """EM for shares and centres at given widths (J, C). `start` (C, 2) gives clouds groups.

        A row of information I is expected to lie I s^2 / (1 + I s^2) of the way from its cloud's
        centre to where its cells put it. Dividing EM's step by the mean of that gives Newton's.
        """
        counts, members = rows.counts.sum(0), start @ rows.counts
        shares = members.sum(1) / counts.sum()
        centres = start @ (rows.counts.sum(1) * line.centres) / members.sum(1)
        ratios = np.multiply.outer((line.unit * widths) ** 2, rows.information)
        shrinking = (members * ratios / (1 + ratios)).sum(2) / members.sum(1)
        for _ in range(ITERATIONS):
            squares = ((line.places - centres[..., None]) / widths[..., None]) ** 2
            laws = np.exp(-squares.clip(max=200) / 2)
            laws /= laws.sum(2, keepdims=True)
            joint = shares[..., None] * laws
            mixed = joint.sum(1) @ rows.likelihoods + 1e-300
            mixed += (1 - shares.sum(-1, keepdims=True)).clip(0) * rows.elsewhere
            at_nodes = joint * (counts / mixed @ rows.likelihoods.T)[:, None]
            sizes = at_nodes.sum(2) + 1e-300
            shares = sizes / counts.sum()
            moves = (at_nodes / sizes[..., None] - laws) @ line.places / shrinking
            centres = np.clip(centres + moves, *line.places[[0, -1]])
        return cls(np.log(mixed) @ counts, joint @ rows.likelihoods * (counts / mixed)[:, None])

    def weighed(self, widths: Array) -> tuple[float, Array]:
        """The log-likelihood averaged over the prior of the widths (J, C), and their posterior."""
        priors = np.where(widths == WIDTHS[0], POINT, (1 - POINT) / (WIDTHS.size - 1)).prod(1)
        joint = self.log_likelihoods + np.log(priors)
        evidence = float(log_sum_exp(joint))
        return evidence, np.exp(joint - evidence)
