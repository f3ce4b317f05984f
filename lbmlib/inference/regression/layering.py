"""A table under a `Model`, as the `Cells` that every estimator takes."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family, OneParameterFamily
from lbmlib.families.gaussian import Gaussian
from lbmlib.inference.cells import Cells, Effects
from lbmlib.inference.layers import Layers
from lbmlib.inference.regression.chebyshev import Chebyshev
from lbmlib.inference.regression.expansion import Expansion
from lbmlib.inference.regression.model import Data, Model, Shift
from lbmlib.inference.storage import Sparse, Storage, stored
from lbmlib.inference.support import survey

SAMPLE = 2000  # cells whose shifts stand for the table's
WIDEST_SHIFT = 34  # under a log link: double precision holds no more of exp(o) than exp of this
LOW_RANK_ERROR = 1e-5


def cells_of(model: Model, data: Data, level: float | None = None) -> Cells:
    """A block's alpha is that of a cell with o = 0. `log_base` makes it a likelihood of `data.x`.

    `level` is the mean of t about which blocks are expected, if not that of these cells.
    """
    family = model.family
    if isinstance(family, Gaussian) and (is_reworked(model) or model.has_predictor):
        cells = _gaussian(model, family, data)
    elif isinstance(family, OneParameterFamily) and model.has_predictor:
        cells = _linked(family, kept_values(model, data.x), Shift.of(model, data), level)
    else:
        cells = Cells.of(kept_values(model, data.x), family)
    beside = beside_blocks(model, data)
    return replace(cells, log_base=cells.log_base + beside) if beside else cells


def beside_blocks(model: Model, data: Data) -> float:
    """The part of the log-likelihood that is the recoding's and the outliers'."""
    return data.log_factor + (model.outliers.log_likelihood if model.outliers else 0.0)


def is_reworked(model: Model) -> bool:
    return model.units is not None or model.steps is not None


def kept_values(model: Model, x: Any) -> Any:
    """The table with its outliers missing."""
    if not (model.outliers and model.outliers.rows.size):
        return x
    x = x.copy()
    x[model.outliers.rows, model.outliers.columns] = np.nan
    return x


def unrounded(x: Any, steps: Array | None) -> Array:
    """A dense table, each value spread evenly over those that round to it.

    Ties would let a Gaussian block's variance vanish. The spreading is the same at every call.
    """
    values = x.toarray() if hasattr(x, "toarray") else x
    if steps is None:
        return values
    spread = np.random.default_rng(0).uniform(-0.5, 0.5, values.shape)
    spread *= steps
    spread += values
    return spread


def common_scale(model: Model, x: Array, j: Any = slice(None)) -> tuple[Array, Array]:
    """Values of the columns j where they are Gaussian in common units, and the log-Jacobian."""
    assert isinstance(model.family, Gaussian)
    y, jacobian = model.family.linear(x), model.family.log_stretch(x)
    if model.units:
        centres, scales = model.units.centres[j], model.units.scales[j]
        return (y - centres) / scales, jacobian - np.log(scales)
    return y, jacobian


def residual_parts(model: Model, data: Data) -> Iterator[tuple[slice, Array, float]]:
    """What a Gaussian's blocks describe: the kept cells in common units, less their shifts.

    They come a run of rows at a time, each with the sum of its log-Jacobians.
    """
    table, shift = stored(unrounded(kept_values(model, data.x), model.steps)), Shift.of(model, data)
    for rows, values in table.parts():
        y, jacobian = common_scale(model, values)
        stretch = np.sum(np.broadcast_to(jacobian, y.shape), where=~np.isnan(y))
        yield rows, y - shift.at(*indices(table, rows, values)), float(stretch)


def residual_values(model: Model, data: Data) -> tuple[Array, float]:
    """All of `residual_parts` together."""
    residuals, total = np.empty(data.x.shape), 0.0
    for rows, values, stretch in residual_parts(model, data):
        residuals[rows], total = values, total + stretch
    return residuals, total


def grid(shape: tuple[int, int]) -> tuple[Array, Array]:
    return np.arange(shape[0])[:, None], np.arange(shape[1])


def indices(table: Storage, rows: slice, values: Array) -> tuple[Array, Array]:
    """The rows and columns of the values in one part of a table, broadcasting to their shape."""
    if isinstance(table, Sparse):
        return table.positions(rows, np.ones(values.size, bool))
    i, j = grid(values.shape)  # type: ignore[arg-type]
    return i + rows.start, j


def _gaussian(model: Model, family: Gaussian, data: Data) -> Cells:
    """The shift is simply taken off the values."""
    residuals, stretch = residual_values(model, data)
    cells = Cells.of(residuals, Gaussian(**asdict(family)))
    return replace(cells, log_base=cells.log_base + stretch)


def _linked(family: OneParameterFamily, x: Any, shift: Shift, level: float | None) -> Cells:
    if shift.cells is None and family.takes_degree_correction:
        return _exposed(family, x, shift)
    table = stored(x.toarray() if shift.cells is not None and hasattr(x, "toarray") else x)
    (n, d), (observed, log_base, [mean]) = table.shape, survey(table, family)
    parts = [part for part in shift if part is not None]
    span = Chebyshev(sum(part.min() for part in parts), sum(part.max() for part in parts))
    if family.link.name == "log" and 2 * span.half > WIDEST_SHIFT:
        raise ValueError(
            f"the covariates and the offset move the log of the mean by {2 * span.half:.0f}, and "
            f"the limit is {WIDEST_SHIFT}: is the offset the log of the effort, as it should be?"
        )
    rng = np.random.default_rng(0)
    sample = shift.at(rng.integers(n, size=SAMPLE), rng.integers(d, size=SAMPLE))
    expansion = Expansion(
        family, mean if level is None else level, span, sample, link_unit(family, table)
    )
    with_t, with_weight = expansion.of_t.shape[1], expansion.of_weight.shape[1]
    is_low_rank = shift.cells is None
    # What a sparse table does not store has t(0), which the layers take to be 0.
    if table.zeros and family.statistics(np.zeros(1))[0][0] != 0:
        return _linked(family, x.toarray(), shift, level)

    def layers(rows: slice, values: Array) -> list[Array]:
        o, absent = shift.at(*indices(table, rows, values)), np.isnan(values)
        t = np.where(absent, 0, family.statistics(values)[0])
        if is_low_rank and observed == n * d:
            return [t * function for function in expansion.functions(o, with_t)]
        functions: list[Any] = [*expansion.functions(o, with_t + with_weight), 1.0]
        # A layer with a low-rank part stores only what its missing cells take from that.
        weights = -1.0 * absent if is_low_rank else 1.0 * ~absent
        made = [t * f for f in functions[:with_t]] + [weights * f for f in functions[with_t:-1]]
        return made if observed == n * d else [*made, -1.0 * absent]

    left, right = (
        _factors(expansion, shift) if is_low_rank else (np.ones((1, 1, n)), np.ones((1, d)))
    )
    for rows, values in table.parts():
        reference = family.link.alpha(expansion.overall + shift.at(*indices(table, rows, values)))
        log_base += float(np.nansum(family.statistics(values)[0] * reference))
    count = with_t + with_weight + 1
    weights = Effects(np.ones(n), np.ones(d))
    all_layers = Layers(table, count, layers, left, right)
    return Cells(all_layers, expansion.scoring, family, log_base, observed, weights)


def link_unit(family: Family, table: Storage) -> float:
    """A moderate step on the link's scale: the spread of t under the identity, and else 1."""
    if isinstance(family, Gaussian):
        return family.scale
    if family.link_name != "identity":
        return 1.0
    t = family.statistics(table.values)[0]
    return float(np.nanmax(t, initial=0) - np.nanmin(t, initial=0)) / 10 or 1.0


def _factors(expansion: Expansion, shift: Shift) -> tuple[Array, Array]:
    """left (R + 1, Q, n) and right (Q, d) whose products are each B_r(a_i + b_j), and then 1."""
    rows, columns = (Chebyshev(part.min(), part.max()) for part in shift[:2])
    sums = (rows.nodes[:, None] + columns.nodes).ravel()
    at_nodes = expansion.span.weights(sums) @ expansion.of_weight
    at_nodes = at_nodes.T.reshape(-1, rows.nodes.size, columns.nodes.size)
    # The functions of b share most of their shape, so a few combinations of the nodes hold them.
    _, values, shapes = np.linalg.svd(at_nodes.reshape(-1, columns.nodes.size), full_matrices=False)
    shapes = shapes[values > LOW_RANK_ERROR * values[0]]
    left = np.zeros((len(at_nodes) + 1, len(shapes) + 1, shift.rows.size))
    left[:-1, :-1] = (at_nodes @ shapes.T).mT @ rows.weights(shift.rows).T
    left[-1, -1] = 1  # the starts read each item's weight from the last term
    return left, np.vstack([shapes @ columns.weights(shift.columns).T, np.ones(shift.columns.size)])


def _exposed(family: OneParameterFamily, x: Any, shift: Shift) -> Cells:
    """Poisson counts need no expansion: exp(o) is a cell's weight, and x o goes into the base."""
    cells = Cells.of(x, family, Effects(np.exp(shift.rows), np.exp(shift.columns)))
    n, d = cells.shape
    gain = cells.sums(np.ones(d))[0] @ shift.rows + cells.T.sums(np.ones(n))[0] @ shift.columns
    return replace(cells, log_base=cells.log_base + float(gain))
