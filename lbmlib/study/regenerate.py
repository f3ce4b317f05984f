"""One replicate of a study, made again without the workflow."""

from pathlib import Path
from typing import Any, NamedTuple

from lbmlib.io.files import PathLike
from lbmlib.model.simulation import Sample
from lbmlib.study.plan import Plan
from lbmlib.study.stages.fit import estimate
from lbmlib.study.stages.simulate import draw


class Replicate(NamedTuple):
    sample: Sample
    fits: dict[str, dict[str, Any]]  # by estimator; `estimate` is theta before alignment


def regenerate(results: PathLike, scenario: str, n: int, d: int, replicate: int) -> Replicate:
    """The matrix and the fits of one replicate of a study, made again from its seed.

    Parameters
    ----------
    results : path
        The study's folder, `results/<study>`.
    scenario : str
        The name of one of its scenarios.
    n, d : int
        One of that scenario's sizes.
    replicate : int
        Counted from 0.

    Returns
    -------
    sample : Sample
        The matrix `x` (n, d), and its true `row_labels` (n,) and `column_labels` (d,).
    fits : dict
        A record for each estimator. Its `estimate` is pi, rho and alpha, before alignment.

    Examples
    --------
    >>> sample, fits = lbmlib.regenerate("results/quick", "bernoulli", n=100, d=100, replicate=7)
    >>> sample.x.shape, fits["variational"]["estimate"].shape
    ((100, 100), (8,))
    """
    designs = Plan.read(Path(results)).designs
    if scenario not in designs:
        raise ValueError(f"{results} has no scenario '{scenario}'; it has {', '.join(designs)}")
    if (n, d) not in (sizes := designs[scenario].sizes):
        raise ValueError(f"the scenario '{scenario}' has no size {(n, d)}; it has {sizes}")
    design = designs[scenario].at(n, d)
    sample = draw(design, replicate)
    records = estimate(design, Sample(*(part[None] for part in sample)), [replicate])
    fits = {name: {key: stack[0] for key, stack in one.items()} for name, one in records.items()}
    return Replicate(sample, fits)
