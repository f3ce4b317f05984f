"""Labellings compared up to a permutation of the groups (Definitions 2.2 and 2.10)."""

import numpy as np

from lbmlib.arrays import Array, one_hot


def confusion_matrix(true: Array, labels: Array, groups: int) -> Array:
    """R[k, k']: the share of items that are in true group k and are labelled k'."""
    return one_hot(true, groups) @ one_hot(labels, groups).mT / np.shape(true)[-1]


def align(true: Array, labels: Array, groups: int) -> tuple[Array, int]:
    """The permutation s that matches label s[k] to true group k, and the items it leaves wrong.

    `Parameters.permuted` takes s as it is.
    """
    from scipy.optimize import linear_sum_assignment

    true, labels = np.asarray(true), np.asarray(labels)
    if (
        true.shape != labels.shape
        or min(true.min(), labels.min()) < 0
        or max(true.max(), labels.max()) >= groups
    ):
        raise ValueError(f"give two labellings of one length, numbered from 0 to {groups - 1}")
    pairs = np.asarray(true, np.intp) * groups + labels
    counts = np.bincount(pairs, minlength=groups**2).reshape(groups, groups)
    order, permutation = linear_sum_assignment(counts, maximize=True)
    return permutation, int(pairs.size - counts[order, permutation].sum())


def label_distance(true: Array, labels: Array, groups: int) -> int:
    """The number of items mislabelled under the best permutation, each counted once."""
    return align(true, labels, groups)[1]
