"""One replicate of a study, made again without the workflow."""

from pathlib import Path
from typing import NamedTuple

from lbmlib.io.files import PathLike
from lbmlib.model.simulation import Sample
from lbmlib.study.plan import Plan
from lbmlib.study.stages.fit import Record, estimate
from lbmlib.study.stages.simulate import draw


class Replicate(NamedTuple):
    sample: Sample
    fits: dict[str, Record]  # by estimator; `estimate` is pi, rho and alpha, before alignment


def regenerate(results: PathLike, scenario: str, n: int, d: int, replicate: int) -> Replicate:
    """The matrix and the fits of one replicate of the study in the folder `results`."""
    designs = Plan.read(Path(results)).designs
    if scenario not in designs:
        raise ValueError(f"{results} has no scenario '{scenario}'; it has {', '.join(designs)}")
    if (n, d) not in (sizes := designs[scenario].sizes):
        raise ValueError(f"the scenario '{scenario}' has no size {(n, d)}; it has {sizes}")
    design = designs[scenario].at(n, d)
    sample = draw(design, replicate)
    return Replicate(sample, estimate(design, sample, replicate))
