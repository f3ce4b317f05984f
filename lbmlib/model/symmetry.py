"""Equivalence and symmetry of parameters (Definitions 2.7 and 2.8).

theta is a coloured bipartite graph: groups are vertices, alpha colours the edges. Equivalence is
then an isomorphism, found by refining colours instead of trying all g! m! permutations.
"""

from collections.abc import Iterator
from itertools import permutations, product

import numpy as np

from lbmlib.arrays import Array
from lbmlib.model.parameters import Parameters

TOLERANCE = 1e-9


def equivalent(first: Parameters, second: Parameters) -> bool:
    """Whether two parameters differ only by the numbering of their groups (Definition 2.7).

    Parameters
    ----------
    first, second : Parameters
        Entries that agree to nine digits count as equal.

    Returns
    -------
    equivalent : bool
        Whether `first.permuted(s, t)` is `second` for some permutations s and t.

    Examples
    --------
    >>> theta = lbmlib.Parameters([0.4, 0.6], [1], [[-1], [2]])
    >>> lbmlib.equivalent(theta, lbmlib.Parameters([0.6, 0.4], [1], [[2], [-1]]))
    True
    >>> lbmlib.equivalent(theta, lbmlib.Parameters([0.4, 0.6], [1], [[2], [-1]]))
    False
    """
    if first.alpha.shape != second.alpha.shape:
        return False
    edges, colours = _graphs(first, second)
    return next(_isomorphisms(edges, colours), None) is not None


def count_symmetries(theta: Parameters) -> int:
    """#Sym(theta): the number of pairs of permutations that leave theta as it is.

    It is a product of orbit sizes, so none of them is listed.

    Parameters
    ----------
    theta : Parameters
        Entries that agree to nine digits count as equal.

    Returns
    -------
    count : int
        At least 1, since the identity counts.

    Examples
    --------
    >>> theta = lbmlib.Parameters([0.5, 0.5], [0.5, 0.5], [[1, -1], [-1, 1]])
    >>> lbmlib.count_symmetries(theta)
    2
    >>> lbmlib.count_symmetries(lbmlib.Parameters(theta.pi, [1 / 3, 2 / 3], theta.alpha))
    1
    """
    edges, colours = _graphs(theta, theta)
    count = 1
    for vertex in range(colours.shape[1]):
        colours = _refine(edges, colours)
        images = np.flatnonzero(colours[1] == colours[0, vertex])
        searches = (_isomorphisms(edges, _pin(colours, vertex, image)) for image in images)
        count *= sum(next(search, None) is not None for search in searches)
        colours = _pin(colours, vertex, vertex)
    return count


def symmetries(theta: Parameters) -> Iterator[tuple[Array, Array]]:
    """Sym(theta): each pair of permutations that leaves theta as it is (Definition 2.8).

    Parameters
    ----------
    theta : Parameters
        Entries that agree to nine digits count as equal.

    Yields
    ------
    s, t : arrays of shapes (g,) and (m,)
        Such that `theta.permuted(s, t)` is theta. The identity comes first.

    Examples
    --------
    >>> theta = lbmlib.Parameters([0.5, 0.5], [0.5, 0.5], [[1, -1], [-1, 1]])
    >>> [(s.tolist(), t.tolist()) for s, t in lbmlib.symmetries(theta)]
    [([0, 1], [0, 1]), ([1, 0], [1, 0])]
    """
    g = theta.pi.size
    for image in _isomorphisms(*_graphs(theta, theta)):
        yield image[:g], image[g:] - g


def permutation_pairs(g: int, m: int) -> tuple[Array, Array]:
    """All g! m! pairs, as arrays (pairs, g) and (pairs, m)."""
    rows, columns = zip(*product(permutations(range(g)), permutations(range(m))), strict=True)
    return np.array(rows), np.array(columns)


def _codes(values: Array) -> Array:
    """Integers that are equal where the values are, up to rounding."""
    distinct, inverse = np.unique(values, return_inverse=True)
    steps = np.diff(distinct) > TOLERANCE * np.abs(distinct[1:]) + 1e-14 * np.abs(distinct).max()
    return np.concatenate([[0], np.cumsum(steps)])[inverse].reshape(values.shape)


def _ranks(signatures: Array) -> Array:
    flat = [row.tobytes() for row in signatures.reshape(-1, signatures.shape[-1])]
    rank = {signature: index for index, signature in enumerate(sorted(set(flat)))}
    return np.reshape([rank[signature] for signature in flat], signatures.shape[:-1])


def _graphs(first: Parameters, second: Parameters) -> tuple[Array, Array]:
    g, m = first.groups
    edges = np.zeros((2, g + m, g + m), int)
    edges[:, :g, g:] = 1 + _ranks(
        _codes(np.stack([first.alpha, second.alpha]).reshape(2, g, m, -1))
    )
    shares = _codes(np.stack([first.vector(), second.vector()])[:, first.layout.proportions])
    return edges + edges.mT, 2 * shares + (np.arange(g + m) >= g)


def _refine(edges: Array, colours: Array) -> Array:
    """Splits colours until vertices of one colour have like neighbourhoods."""
    while True:
        neighbours = np.sort(edges * (colours.max() + 1) + colours[:, None, :])
        refined = _ranks(np.concatenate([colours[..., None], neighbours], -1))
        if refined.max() + 1 == np.unique(colours).size:
            return refined
        colours = refined


def _pin(colours: Array, vertex: int, image: int | np.integer) -> Array:
    pinned = colours.copy()
    pinned[0, vertex] = pinned[1, image] = colours.max() + 1
    return pinned


def _isomorphisms(edges: Array, colours: Array) -> Iterator[Array]:
    colours = _refine(edges, colours)
    if not np.array_equal(*np.sort(colours)):
        return
    shared = np.flatnonzero(np.bincount(colours[0])[colours[0]] > 1)
    if not shared.size:
        yield np.argsort(colours[1])[colours[0]]
        return
    for image in np.flatnonzero(colours[1] == colours[0, shared[0]]):
        yield from _isomorphisms(edges, _pin(colours, shared[0], image))
