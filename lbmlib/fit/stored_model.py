"""A model's effects, coefficients, units and outliers as variables of a dataset, and back."""

import json
import math
from dataclasses import fields

import numpy as np
import xarray as xr

from lbmlib.arrays import Array, finite_log
from lbmlib.families.catalogue import family_from_data, family_to_data
from lbmlib.fit.choice import Rival, describe
from lbmlib.fit.fitting import Result
from lbmlib.inference.recoding import KINDS, Recoding
from lbmlib.inference.regression.model import NO_CELLS, Data, Model, Outliers, SideEffects, Units
from lbmlib.inference.regression.reporting import (
    Coefficients,
    multiplies,
    references,
)

SIDES = "row", "column"


def add_model(
    dataset: xr.Dataset, result: Result, coefficients: Coefficients | None, levels: list[Array]
) -> None:
    """`levels` are the groups' average effects, which the blocks' means already hold."""
    model, fit, family = result.model, result.fit, result.model.family
    dataset.attrs.update(
        model=describe(model, result.data),
        family=family.name,
        family_definition=json.dumps(family_to_data(family)),
        constants=json.dumps(getattr(family, "constants", {})),
        candidates=json.dumps([rival._asdict() for rival in result.rivals]),
        values_are=result.values_are,
    )
    if model.has_predictor:
        has_offset = result.data.offset is not None
        dataset.attrs.update(link=family.link_name or "log", offset=int(has_offset))
        dataset.attrs["working_intercept"] = model.intercept
    for side, own, level, labels in zip(
        SIDES, model.effects or (), levels, fit.labels, strict=False
    ):
        within = own.values - level[labels]
        dataset[f"{side}_effect"] = side, np.exp(within) if multiplies(model) else within
        dataset[f"working_{side}_shift"] = side, own.values
        if math.isfinite(own.variance):
            dataset.attrs[f"{side}_effect_sd"] = math.sqrt(own.variance)
    if coefficients:
        dataset.coords["covariate"] = np.array(list(result.data.covariates), dtype=object)
        for suffix, end in zip(("", "_low", "_high"), coefficients.intervals(model), strict=True):
            dataset[f"coefficient{suffix}"] = "covariate", end
        dataset["covariate_reference"] = "covariate", references(result.data)
    if model.units:
        dataset["column_centre"] = "column", model.units.centres
        dataset["column_scale"] = "column", model.units.scales
    if model.steps is not None:
        dataset["column_step"] = "column", model.steps
    if recoding := result.data.recoding:
        _add_recoding(dataset, recoding)
    if model.outliers:
        dataset.attrs.update(outlier_share=model.outliers.share, outlier_width=model.outliers.width)
        if model.outliers.rows.size:
            dataset["outlier_row"] = "outlier", model.outliers.rows
            dataset["outlier_column"] = "outlier", model.outliers.columns


def _add_recoding(dataset: xr.Dataset, recoding: Recoding) -> None:
    """Each array is a variable of its own name, which starts with its dimension."""
    numbers = {}
    for name, value in vars(recoding).items():
        if np.ndim(value):
            dataset[name] = name.split("_")[0], value
        else:
            numbers[name] = float(value)
    dataset.attrs.update(recoding=type(recoding).__name__, recoding_numbers=json.dumps(numbers))


def data_of(dataset: xr.Dataset) -> Data:
    """The names of the covariates, and whether there was an offset, are all that is stored."""
    names, nothing = dataset.coords.get("covariate", xr.DataArray([])).values, np.empty((0, 0))
    offset = nothing if dataset.attrs.get("offset") else None
    return Data(None, dict.fromkeys(names, nothing), offset, recoding_of(dataset))


def recoding_of(dataset: xr.Dataset) -> Recoding | None:
    if "recoding" not in dataset.attrs:
        return None
    kind, numbers = KINDS[dataset.recoding], json.loads(dataset.recoding_numbers)
    names = [field.name for field in fields(kind) if field.name not in numbers]
    return kind(**numbers | {name: dataset[name].values for name in names})


def model_of(dataset: xr.Dataset) -> Model:
    effects = units = outliers = None
    if "row_effect" in dataset:
        effects = _effects(dataset, "row"), _effects(dataset, "column")
    if "column_scale" in dataset:
        units = Units(dataset["column_centre"].values, dataset["column_scale"].values)
    if "outlier_share" in dataset.attrs:
        cells = [dataset.get(f"outlier_{side}", NO_CELLS) for side in SIDES]
        rows, columns = map(np.asarray, cells)
        outliers = Outliers(rows, columns, dataset.outlier_share, dataset.outlier_width)
    return Model(
        family_from_data(json.loads(dataset.family_definition)),
        effects,
        dataset["coefficient"].values if "coefficient" in dataset else np.empty(0),
        float(dataset.attrs.get("working_intercept", 0)),
        units,
        dataset["column_step"].values if "column_step" in dataset else None,
        outliers,
    )


def _effects(dataset: xr.Dataset, side: str) -> SideEffects:
    if f"working_{side}_effect" in dataset:  # format version 1, where they were Poisson's factors
        return SideEffects(finite_log(dataset[f"working_{side}_effect"].values), math.inf)
    spread = dataset.attrs.get(f"{side}_effect_sd", math.inf)
    return SideEffects(dataset[f"working_{side}_shift"].values, spread**2)


def rivals_of(dataset: xr.Dataset) -> list[Rival]:
    return [Rival(**rival) for rival in json.loads(dataset.attrs.get("candidates", "[]"))]
