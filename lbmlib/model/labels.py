"""Labellings compared up to a permutation of the groups (Definitions 2.2 and 2.10)."""

import numpy as np

from lbmlib.arrays import Array, one_hot


def confusion_matrix(true: Array, labels: Array, groups: int) -> Array:
    """The paper's confusion matrix R (Definition 2.2).

    Parameters
    ----------
    true : array of shape (n,)
        The true groups, numbered from 0.
    labels : array of shape (..., n)
        One labelling, or a stack of them.
    groups : int
        The number of groups.

    Returns
    -------
    array of shape (..., groups, groups)
        R[k, k'] is the share of items that are in true group k and are labelled k'.

    Examples
    --------
    >>> lbmlib.confusion_matrix([0, 0, 1, 1], [0, 1, 1, 1], 2).tolist()
    [[0.25, 0.25], [0.0, 0.5]]
    """
    return one_hot(true, groups) @ one_hot(labels, groups).mT / np.shape(true)[-1]


def align(true: Array, labels: Array, groups: int) -> tuple[Array, int]:
    """The permutation of the groups under which the labels best match the true ones.

    Parameters
    ----------
    true : array of shape (n,)
        The true groups, numbered from 0.
    labels : array of shape (n,)
        The groups that were found.
    groups : int
        The number of groups.

    Returns
    -------
    permutation : array of shape (groups,)
        s, which matches the label s[k] to true group k. `Parameters.permuted` takes it as it is.
    wrong : int
        The items that are still mislabelled.

    Examples
    --------
    >>> lbmlib.align([0, 0, 1, 1, 1], [1, 1, 0, 0, 1], 2)
    (array([1, 0]), 1)
    """
    true, labels = np.asarray(true), np.asarray(labels)
    if (
        true.shape != labels.shape
        or min(true.min(), labels.min()) < 0
        or max(true.max(), labels.max()) >= groups
    ):
        raise ValueError(f"give two labellings of one length, numbered from 0 to {groups - 1}")
    permutations, wrong = align_each(true[None], labels[None], groups)
    return permutations[0], int(wrong[0])


def align_each(true: Array, labels: Array, groups: int) -> tuple[Array, Array]:
    """`align` for stacks (count, n): permutations (count, groups) and wrong items (count,)."""
    count, n = true.shape
    pairs = (np.arange(count)[:, None] * groups + true) * groups + labels
    shared = np.bincount(pairs.ravel(), minlength=count * groups**2).reshape(count, groups, groups)
    # Where each true group's commonest label is its own, no other matching can do better.
    permutations = shared.argmax(2)
    for index in np.flatnonzero((np.sort(permutations) != np.arange(groups)).any(1)):
        from scipy.optimize import linear_sum_assignment

        permutations[index] = linear_sum_assignment(shared[index], maximize=True)[1]
    return permutations, n - np.take_along_axis(shared, permutations[..., None], 2).sum((1, 2))


def label_distance(true: Array, labels: Array, groups: int) -> int:
    """The number of items mislabelled under the best permutation, each counted once.

    Parameters
    ----------
    true : array of shape (n,)
        The true groups, numbered from 0.
    labels : array of shape (n,)
        The groups that were found.
    groups : int
        The number of groups.

    Returns
    -------
    int
        The paper's r_z, or r_w.

    Examples
    --------
    >>> lbmlib.label_distance([0, 0, 1, 1], [1, 1, 0, 0], 2)
    0
    """
    return align(true, labels, groups)[1]


def adjusted_rand(true: Array, labels: Array, groups: int) -> Array:
    """Hubert and Arabie's index for stacks (count, n): 1 for equal partitions, 0 by chance.

        (both - chance) / ((first + second) / 2 - chance),  chance = first second / all

    counts the pairs of items that are together in both partitions, in the first, in the second.
    """
    count, n = true.shape
    cells = (np.arange(count)[:, None] * groups + true) * groups + labels
    shared = np.bincount(cells.ravel(), minlength=count * groups**2).reshape(count, groups, groups)

    def pairs(sizes: Array) -> Array:
        return (sizes * (sizes - 1) / 2).reshape(count, -1).sum(1)

    both, first, second = pairs(shared), pairs(shared.sum(2)), pairs(shared.sum(1))
    chance = first * second / max(n * (n - 1) / 2, 1)
    room = (first + second) / 2 - chance
    return np.divide(both - chance, room, out=np.ones(count), where=room > 0)


def drawn_labels(memberships: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` labellings (count, n), each item's label drawn from its memberships (n, g)."""
    uniforms = rng.random((count, len(memberships)))
    labels = np.zeros(uniforms.shape, int)
    for below in memberships.cumsum(1).T[:-1]:
        labels += uniforms > below
    return labels
