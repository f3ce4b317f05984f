"""The numbers of groups chosen by ICL, as `LatentBlockModel` chooses them."""

from dataclasses import replace

from lbmlib.inference.variational.selection import select
from lbmlib.study.estimators.problem import Problem

MOST_GROUPS = 20


def with_chosen_groups(problem: Problem) -> Problem:
    ranges = [range(1, min(side, MOST_GROUPS) + 1) for side in problem.cells.shape]
    fit, _ = select(problem.cells, ranges[0], ranges[1], problem.rng("icl"))
    chosen = replace(problem, groups=fit.theta.groups)
    chosen.variational = fit
    return chosen
