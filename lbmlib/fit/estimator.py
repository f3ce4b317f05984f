"""The scikit-learn estimator."""

import json
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, BiclusterMixin
from sklearn.utils.validation import check_is_fitted

from lbmlib.arrays import Array, Seed
from lbmlib.families import Family, FamilyLike, get_family
from lbmlib.families.categorical import Categorical
from lbmlib.fit.assignment import memberships_of
from lbmlib.fit.fitting import Result, fit_table
from lbmlib.fit.tables import Table, as_table
from lbmlib.io.files import PathLike, write_text

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure


class LatentBlockModel(BiclusterMixin, BaseEstimator):
    """Groups the rows and the columns of a table by variational EM.

    Parameters
    ----------
    n_row_clusters, n_column_clusters : the most groups on that side; None chooses by ICL.
    family : a name, a `Family`, or a dictionary like a family's YAML description.
    degree_corrected : gives each row and column an effect of its own (Poisson only).
    random_state : seeds the starts.
    max_clusters : the most groups that the choice by ICL tries on a side.

    Attributes
    ----------
    n_row_clusters_, n_column_clusters_ : g and m, the numbers of occupied groups.
    row_labels_, column_labels_ : (n,) and (d,). Group 0 is the largest.
    row_memberships_, column_memberships_ : (n, g) and (d, m) probabilities.
    rows_, columns_ : (g m, n) and (g m, d) masks. Block (k, l) is bicluster k m + l.
    elbo_, icl_ : the bound and the criterion, with log b. Higher is better.
    search_ : a DataFrame of the numbers of groups that were tried.
    n_iter_, converged_ : of the last ascent.
    """

    def __init__(
        self,
        n_row_clusters: int | None = None,
        n_column_clusters: int | None = None,
        family: FamilyLike = "gaussian",
        degree_corrected: bool = False,
        random_state: Seed = 0,
        max_clusters: int = 20,
    ) -> None:
        self.n_row_clusters = n_row_clusters
        self.n_column_clusters = n_column_clusters
        self.family = family
        self.degree_corrected = degree_corrected
        self.random_state = random_state
        self.max_clusters = max_clusters

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: None = None) -> Self:
        """X is an array, a DataFrame, a DataArray, a sparse matrix or a `Table`. NaN is missing."""
        family, groups = get_family(self.family), (self.n_row_clusters, self.n_column_clusters)
        settings = groups, self.max_clusters, self.degree_corrected, self.random_state
        return self._adopt(fit_table(_read(X, family), family, *settings))

    def _adopt(self, result: Result, dataset: "xr.Dataset | None" = None) -> Self:
        self._result, self._dataset, fit = result, dataset, result.fit
        self.n_row_clusters_, self.n_column_clusters_ = fit.theta.groups
        self.row_labels_, self.column_labels_ = fit.labels
        self.row_memberships_, self.column_memberships_ = fit.rows.T.copy(), fit.columns.T.copy()
        self.elbo_, self.icl_ = float(fit.elbo), result.icl
        self.n_iter_, self.converged_ = int(fit.iterations), fit.converged
        self.n_features_in_ = len(self.column_labels_)
        self.__dict__.pop("feature_names_in_", None)
        if result.table.column_names is not None:
            self.feature_names_in_ = result.table.column_names.copy()
        return self

    @property
    def rows_(self) -> Array:
        groups = np.arange(self.n_row_clusters_).repeat(self.n_column_clusters_)
        return groups[:, None] == self.row_labels_

    @property
    def columns_(self) -> Array:
        groups = np.tile(np.arange(self.n_column_clusters_), self.n_row_clusters_)
        return groups[:, None] == self.column_labels_

    @property
    def search_(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._result.trials)

    def get_submatrix(self, i: int, data: Any) -> Any:
        """The cells of bicluster i. Unlike scikit-learn's, it takes missing cells."""
        rows, columns = self.get_indices(i)
        return _read(data, self._result.family).values[rows[:, None], columns]

    def predict_memberships(self, X: Any) -> Array:
        """Memberships (rows, g) of new rows. Columns are matched by name when both have names."""
        check_is_fitted(self)
        return memberships_of(_read(X, self._result.family), self._result)

    def predict_proba(self, X: Any) -> Array:
        """`predict_memberships` under scikit-learn's name, for dense rows."""
        if issparse(X):
            # Its checks take whatever answers this on sparse rows for a classifier of 4 classes.
            raise TypeError("for sparse rows call predict_memberships, which gives the same")
        return self.predict_memberships(X)

    def predict(self, X: Any) -> Array:
        """The most probable row group of each new row."""
        return self.predict_memberships(X).argmax(1)

    def to_dataset(self) -> "xr.Dataset":
        """Estimates with 95% intervals, memberships, names and diagnostics."""
        from lbmlib.fit.dataset import to_dataset

        check_is_fitted(self)
        if self._dataset is None:
            self._dataset = to_dataset(self._result)
        return self._dataset.copy(deep=True)

    def save(self, path: PathLike) -> None:
        """Writes `to_dataset()` as netCDF. The table's cells are not in it."""
        from lbmlib.io.netcdf import save_result

        numbers = {k: int(v) for k, v in self.get_params().items() if isinstance(v, Integral)}
        save_result(self.to_dataset().assign_attrs(settings=json.dumps(numbers)), path, "fit")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        from lbmlib.fit.dataset import from_dataset
        from lbmlib.io.netcdf import open_result

        dataset = open_result(path, "fit")
        result = from_dataset(dataset)
        settings = json.loads(dataset.settings) | {"degree_corrected": bool(result.effects)}
        return cls(family=result.family, **settings)._adopt(result, dataset)

    def plot(self, kind: str = "reordered") -> "Figure":
        """One of: table, reordered, blocks, search, certainty, residuals."""
        from lbmlib.fit.report.figures import draw

        return draw(kind, self.to_dataset(), self._result.table.values)

    def save_report(self, path: PathLike, title: str = "a table") -> None:
        """Writes one HTML page that needs no other file."""
        from lbmlib.fit.report.page import page

        write_text(path, page(self.to_dataset(), self._result.table.values, title))


def _read(x: Any, family: Family) -> Table:
    categorical = isinstance(family, Categorical)
    table = as_table(x, categorical=categorical)
    if table.levels and not categorical:
        raise ValueError(f"the cells are words, but {family.name} takes numbers: use categorical")
    return table
