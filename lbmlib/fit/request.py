"""What a fit is asked for, and the limits on that."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import NamedTuple

from tqdm import tqdm

from lbmlib.arrays import Seed
from lbmlib.families import Family
from lbmlib.inference.variational.selection import Trial

MOST_CLUSTERS = 100  # on one side
MOST_PARAMETERS = 4000  # over all blocks: intervals decompose a square matrix of this side


class Request(NamedTuple):
    family: Family | None  # None: choose it
    groups: tuple[int | None, int | None]
    max_clusters: int
    effects: bool | None
    seed: Seed


def ranges(request: Request, size: int, shape: tuple[int, int]) -> list[range]:
    """The numbers of row groups, and of column groups, to try with `size` parameters a block."""
    groups, max_clusters = request.groups, request.max_clusters
    for count in *(count for count in groups if count is not None), max_clusters:
        if not isinstance(count, Integral) or count < 1:
            raise ValueError(f"a number of clusters is a whole number from 1 up, not {count!r}")
    g, m = (min(count or 1, length) for count, length in zip(groups, shape, strict=True))
    room = MOST_PARAMETERS // (g * m * size)
    if max(g, m) > MOST_CLUSTERS or not room:
        raise ValueError(
            f"{groups[0] or 1} x {groups[1] or 1} clusters are too many: the limits are "
            f"{MOST_CLUSTERS} on a side and {MOST_PARAMETERS // size} blocks in this family"
        )
    top = min(max_clusters, MOST_CLUSTERS, room if any(groups) else math.isqrt(room))
    return [
        range(given, given + 1) if count else range(1, min(top, length) + 1)
        for count, given, length in zip(groups, (g, m), shape, strict=True)
    ]


@contextmanager
def progress_bar() -> Iterator[Callable[[Trial], object]]:
    with tqdm(desc="Choosing the groups", unit=" fits", delay=2, leave=False) as bar:
        yield lambda trial: bar.update()
