"""The scikit-learn estimator."""

import json
from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, BiclusterMixin
from sklearn.utils.validation import check_is_fitted

from lbmlib.arrays import Array, Seed
from lbmlib.families import Family, FamilyLike, get_family
from lbmlib.families.categorical import Categorical
from lbmlib.fit.assignment import new_rows
from lbmlib.fit.candidates import in_numbers_or_words
from lbmlib.fit.coarsening import coarsened
from lbmlib.fit.covariates import with_terms
from lbmlib.fit.fitting import Request, Result, fit_table
from lbmlib.fit.matching import in_order
from lbmlib.fit.tables import Table, as_table
from lbmlib.io.files import PathLike, write_text

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

AUTO = "auto"


class LatentBlockModel(BiclusterMixin, BaseEstimator):
    """Groups the rows and the columns of a table by variational EM.

    A cell in row group k and column group l has a mean whose link is

        eta_kl + a_i + b_j + beta . y_ij + offset_ij,

    of which only eta is always there. ICL chooses whatever is not given.

    Parameters
    ----------
    n_row_clusters, n_column_clusters : int or None
        g and m: the most groups on that side. None chooses by ICL.
    family : str, dict or Family
        "auto" chooses among the families that suit the values, and sets outliers aside. Otherwise
        a name, what `get_family` returns, or a dictionary like a family's YAML description.
    degree_corrected : bool or None
        Whether rows and columns have effects a and b. None is chosen by ICL under "auto", and is
        False for any other family.
    random_state : int, numpy.random.Generator or None
        Seeds the starts.
    max_clusters : int
        The most groups that the choice by ICL tries on a side.

    Attributes
    ----------
    n_row_clusters_, n_column_clusters_ : int
        g and m, the numbers of occupied groups.
    row_labels_, column_labels_ : arrays of shape (n,) and (d,)
        Group 0 is the largest.
    row_memberships_, column_memberships_ : arrays of shape (n, g) and (d, m)
        The probability of each group.
    rows_, columns_ : masks of shape (g m, n) and (g m, d)
        Block (k, l) is bicluster k m + l.
    family_ : Family
        The family that was fitted, with its `name` and any estimated `constants`.
    degree_corrected_ : bool
        Whether the fit has effects.
    candidates_ : DataFrame
        The models that were compared, best first.
    elbo_, icl_ : float
        The bound and the criterion, with log b. Higher is better.
    search_ : DataFrame
        The numbers of groups that were tried.
    n_iter_, converged_ : int and bool
        Of the last ascent.

    Examples
    --------
    >>> means = np.kron([[1, 6], [5, 2]], np.ones((20, 15)))
    >>> model = lbmlib.LatentBlockModel().fit(np.random.default_rng(0).poisson(means))
    >>> model.family_.name, model.n_row_clusters_, model.n_column_clusters_
    ('poisson', 2, 2)
    >>> model.to_dataset()["mean"].values.round()
    array([[1., 6.],
           [5., 2.]])
    """

    def __init__(
        self,
        n_row_clusters: int | None = None,
        n_column_clusters: int | None = None,
        family: FamilyLike = AUTO,
        degree_corrected: bool | None = None,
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

    def fit(
        self,
        X: Any,
        y: None = None,
        covariates: Mapping[str, Any] | None = None,
        offset: Any = None,
    ) -> Self:
        """Finds the groups of a table.

        Parameters
        ----------
        X : (n, d) table
            An array, a DataFrame, a DataArray, a sparse matrix or a `Table`. NaN is missing.
        y : None
            Ignored, as in scikit-learn's clustering.
        covariates : dict or None
            By name, values of shape (n, d), (n, 1) or (1, d). Each gets a coefficient.
        offset : array or None
            Of one of those shapes, on the link's scale: for counts, the log of the effort.
        """
        is_auto = isinstance(self.family, str) and self.family == AUTO
        family = None if is_auto else get_family(self.family)
        table, groups = _read(X, family), (self.n_row_clusters, self.n_column_clusters)
        request = Request(
            family, groups, self.max_clusters, self.degree_corrected, self.random_state
        )
        return self._adopt(fit_table(table, with_terms(table, covariates, offset), request))

    def coarsen(self, g: int | None = None, m: int | None = None) -> Self:
        """A new model with at most g x m groups, each a union of this one's.

        Parameters
        ----------
        g, m : int or None
            The numbers of row groups and of column groups. None leaves that side as it is.
        """
        check_is_fitted(self)
        result = coarsened(self._result, g, m)
        g, m = result.fit.theta.groups
        settings = self.get_params() | {"n_row_clusters": g, "n_column_clusters": m}
        return type(self)(**settings)._adopt(result)

    def _adopt(self, result: Result, dataset: "xr.Dataset | None" = None) -> Self:
        self._result, self._dataset, fit = result, dataset, result.fit
        self.n_row_clusters_, self.n_column_clusters_ = fit.theta.groups
        self.row_labels_, self.column_labels_ = fit.labels
        self.row_memberships_, self.column_memberships_ = fit.rows.T.copy(), fit.columns.T.copy()
        self.elbo_, self.icl_ = float(fit.elbo), result.icl
        self.family_, self.degree_corrected_ = result.family, bool(result.model.effects)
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

    @property
    def candidates_(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._result.rivals)

    def get_submatrix(self, i: int, data: Any) -> Any:
        """The cells of bicluster i, which may be missing. Rows and columns are found by name."""
        table, fitted = _read(data, self._result.family), self._result.table
        (n, d), shape = table.values.shape, (self.row_labels_.size, self.column_labels_.size)
        if (n, d) != shape:
            raise ValueError(f"the fitted table has the shape {shape}, and this one {(n, d)}")
        rows = np.arange(n)[in_order(table.row_names, fitted.row_names, n, "row")]
        columns = np.arange(d)[in_order(table.column_names, fitted.column_names, d, "column")]
        own_rows, own_columns = self.get_indices(i)
        return table.values[rows[own_rows, None], columns[own_columns]]

    def predict_memberships(self, X: Any, covariates: Any = None, offset: Any = None) -> Array:
        """Memberships (rows, g) of new rows, whose columns are found by name.

        A fit that had `covariates` or an `offset` needs them for these rows too.
        """
        check_is_fitted(self)
        table = _read(X, self._result.family)
        return new_rows(table, self._result, covariates, offset).memberships.T

    def predict_proba(self, X: Any, covariates: Any = None, offset: Any = None) -> Array:
        """`predict_memberships` under scikit-learn's name, for dense rows."""
        if issparse(X):
            # Its checks take whatever answers this on sparse rows for a classifier of 4 classes.
            raise TypeError("for sparse rows call predict_memberships, which gives the same")
        return self.predict_memberships(X, covariates, offset)

    def predict(self, X: Any, covariates: Any = None, offset: Any = None) -> Array:
        """The most probable row group of each new row."""
        return self.predict_memberships(X, covariates, offset).argmax(1)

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

        params = self.get_params()
        settings: dict[str, Any] = {k: int(v) for k, v in params.items() if isinstance(v, Integral)}
        settings |= {k: v for k, v in params.items() if v is None or isinstance(v, bool)}
        if isinstance(self.family, str) and self.family == AUTO:
            settings["family"] = AUTO
        save_result(self.to_dataset().assign_attrs(settings=json.dumps(settings)), path, "fit")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """The model that `save` or `lbmlib fit` wrote to a netCDF file."""
        from lbmlib.fit.dataset import from_dataset
        from lbmlib.io.netcdf import open_result

        dataset = open_result(path, "fit")
        result = from_dataset(dataset)
        settings = {"family": result.family} | json.loads(dataset.settings)
        if settings.get("degree_corrected") is not None:
            settings["degree_corrected"] = bool(settings["degree_corrected"])
        return cls(**settings)._adopt(result, dataset)

    def plot(self, kind: str = "reordered") -> "Figure":
        """One of: table, reordered, blocks, search, certainty, residuals."""
        from lbmlib.fit.report.figures import draw

        return draw(kind, self.to_dataset(), self._result.table.values)

    def save_report(self, path: PathLike, title: str = "a table") -> None:
        """Writes one HTML page that needs no other file."""
        from lbmlib.fit.report.page import page

        write_text(path, page(self.to_dataset(), self._result.table.values, title))


def _read(x: Any, family: Family | None) -> Table:
    if family is None:
        return in_numbers_or_words(lambda categorical: as_table(x, categorical=categorical))
    categorical = isinstance(family, Categorical)
    table = as_table(x, categorical=categorical)
    if table.levels and not categorical:
        raise ValueError(f"the cells are words, but {family.name} takes numbers: use categorical")
    return table
