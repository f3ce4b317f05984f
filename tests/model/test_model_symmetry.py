from itertools import permutations, product
from math import factorial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from lbmlib import (
    Parameters,
    align,
    confusion_matrix,
    count_symmetries,
    equivalent,
    label_distance,
    symmetries,
)

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)
seeds = st.integers(0, 2**32)


def uniform(alpha):
    g, m = np.shape(alpha)[:2]
    return Parameters(np.full(g, 1 / g), np.full(m, 1 / m), alpha)


def tied(rng, g, m):
    """Parameters from so few values that symmetries are common."""
    pi, rho = (1 + (rng.random(size) < 0.15) for size in (g, m))
    return Parameters(pi / pi.sum(), rho / rho.sum(), rng.integers(2, size=(g, m)))


def maps(first, second):
    pairs = product(*(permutations(range(size)) for size in first.groups))
    return {pair for pair in pairs if (first.permuted(*pair).vector() == second.vector()).all()}


@quick
@given(seeds, st.integers(1, 4), st.integers(1, 3))
def test_symmetry_and_equivalence_match_brute_force(seed, g, m):
    rng = np.random.default_rng(seed)
    theta, other = tied(rng, g, m), tied(rng, g, m)
    expected = maps(theta, theta)
    assert {(tuple(s), tuple(t)) for s, t in symmetries(theta)} == expected
    assert count_symmetries(theta) == len(expected)
    assert equivalent(theta, other) == bool(maps(theta, other))
    assert equivalent(theta, theta.permuted(rng.permutation(g), rng.permutation(m)))


@pytest.mark.parametrize(("rho", "count"), [([1 / 3, 2 / 3], 1), ([1 / 2, 1 / 2], 2)])
def test_remark_2_9(rho, count):
    assert count_symmetries(Parameters([0.5, 0.5], rho, [[1, -1], [-1, 1]])) == count


def test_twelve_groups_a_side():
    assert count_symmetries(uniform(np.eye(12))) == factorial(12)
    assert count_symmetries(uniform(np.zeros((12, 12)))) == factorial(12) ** 2
    assert count_symmetries(uniform(np.eye(12) + np.roll(np.eye(12), 1, 1))) == 24


def test_graphs_that_degrees_cannot_tell_apart():
    def cycle(size):
        return np.eye(size) + np.roll(np.eye(size), 1, 1)

    assert not equivalent(uniform(cycle(12)), uniform(np.kron(np.eye(2), cycle(6))))


def test_rounding_is_forgiven_but_a_difference_is_not():
    assert count_symmetries(uniform([[0.1 + 0.2, 1], [1, 0.3]])) == 2
    assert count_symmetries(uniform([[0.300001, 1], [1, 0.3]])) == 1


def test_every_component_of_a_block_counts():
    alpha = np.stack([np.eye(2), -np.ones((2, 2))], -1)
    assert count_symmetries(uniform(alpha)) == 2
    alpha[0, 0, 1] = -2
    assert count_symmetries(uniform(alpha)) == 1


@quick
@given(seeds, st.integers(1, 5))
def test_alignment_matches_brute_force(seed, groups):
    true, labels = np.random.default_rng(seed).integers(groups, size=(2, 15))
    least = min((np.array(s)[true] != labels).sum() for s in permutations(range(groups)))
    permutation, wrong = align(true, labels, groups)
    assert wrong == least == (permutation[true] != labels).sum()
    assert label_distance(labels, true, groups) == least


def test_alignment_undoes_a_renaming_of_twelve_groups():
    rng = np.random.default_rng(0)
    theta = Parameters(rng.dirichlet(np.ones(12)), [1], rng.normal(size=(12, 1)))
    order, true = rng.permutation(12), np.arange(240) % 12
    labels = np.argsort(order)[true].astype(np.int8)
    restored = theta.permuted(order, [0]).permuted(align(true, labels, 12)[0], [0])
    assert_array_equal(restored.vector(), theta.vector())


def test_confusion_has_true_groups_in_its_rows():
    confusion = confusion_matrix(np.array([0, 0, 0, 1]), np.array([0, 1, 1, 1]), 2)
    assert_array_equal(confusion, [[0.25, 0.5], [0, 0.25]])
