"""The scikit-learn estimator."""

import json
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, BiclusterMixin

from lbmlib.arrays import Array, Seed
from lbmlib.families import Interval
from lbmlib.fit.assignment import matched, new_rows
from lbmlib.fit.coarsening import coarsened
from lbmlib.fit.matching import in_order
from lbmlib.fit.questions.score import score
from lbmlib.fit.table_model import TableModel, read_for
from lbmlib.io.files import PathLike

if TYPE_CHECKING:
    import pandas as pd


class LatentBlockModel(TableModel, BiclusterMixin, BaseEstimator):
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def coarsen(self, g: int | None = None, m: int | None = None) -> Self:
        """A new model with at most g x m groups, each a union of this one's.

        Parameters
        ----------
        g, m : int or None
            The numbers of row groups and of column groups. None leaves that side as it is.
        """
        result = coarsened(self._result, g, m)
        g, m = result.fit.theta.groups
        settings = self.get_params() | {"n_row_clusters": g, "n_column_clusters": m}
        return type(self)(**settings)._adopt(result)

    @property
    def row_memberships_(self) -> Array:
        return self._estimates()["row_memberships"].values.copy()

    @property
    def column_memberships_(self) -> Array:
        return self._estimates()["column_memberships"].values.copy()

    @property
    def rows_(self) -> Array:
        groups = np.arange(self.n_row_clusters_).repeat(self.n_column_clusters_)
        return groups[:, None] == self.row_labels_

    @property
    def columns_(self) -> Array:
        groups = np.tile(np.arange(self.n_column_clusters_), self.n_row_clusters_)
        return groups[:, None] == self.column_labels_

    def get_submatrix(self, i: int, data: Any) -> Any:
        """The cells of bicluster i, which may be missing. Rows and columns are found by name."""
        table, fitted = read_for(data, self._result.family), self._result.table
        (n, d), shape = table.values.shape, (self.row_labels_.size, self.column_labels_.size)
        if (n, d) != shape:
            raise ValueError(f"the fitted table has the shape {shape}, and this one {(n, d)}")
        rows = np.arange(n)[in_order(table.row_names, fitted.row_names, n, "row")]
        columns = np.arange(d)[in_order(table.column_names, fitted.column_names, d, "column")]
        own_rows, own_columns = self.get_indices(i)
        return table.values[rows[own_rows, None], columns[own_columns]]

    @property
    def search_(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._result.trials)

    @property
    def candidates_(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._result.rivals)

    def predict_memberships(self, X: Any, covariates: Any = None, offset: Any = None) -> Array:
        """Memberships (rows, g) of new rows, whose columns are found by name.

        A fit that had `covariates` or an `offset` needs them for these rows too.
        """
        table = read_for(X, self._result.family)
        data = matched(table, self._result, covariates, offset)
        return new_rows(table, data, self._result).memberships.T

    def predict_proba(self, X: Any, covariates: Any = None, offset: Any = None) -> Array:
        """`predict_memberships` under scikit-learn's name, for dense rows."""
        if issparse(X):
            # Its checks take whatever answers this on sparse rows for a classifier of 4 classes.
            raise TypeError("for sparse rows call predict_memberships, which gives the same")
        return self.predict_memberships(X, covariates, offset)

    def predict(self, X: Any, covariates: Any = None, offset: Any = None) -> Array:
        """The most probable row group of each new row."""
        return self.predict_memberships(X, covariates, offset).argmax(1)

    def fit_predict(
        self, X: Any, y: None = None, covariates: Any = None, offset: Any = None
    ) -> Array:
        """Fits the table as `fit` does, and returns `row_labels_`."""
        return self.fit(X, y, covariates, offset).row_labels_

    def score(self, X: Any, y: None = None, covariates: Any = None, offset: Any = None) -> float:
        """The mean log-likelihood of a row of X, with its group and its effect integrated out.

        Higher is better. On rows that the fit has not seen, as in `GridSearchCV`, it compares
        numbers of groups, families and degree correction. X is as in `predict_memberships`.
        """
        return score(read_for(X, self._result.family), self._result, covariates, offset)

    def contrast(self, weights: Any, population: bool = False) -> Interval:
        """A weighted sum of the block means, as `(estimate, low, high)` with a 95% interval.

        Parameters
        ----------
        weights : array of shape (g, m), or (g, m, levels) in a categorical table
            `[[1, 0], [-1, 0]]` is row group 0 less row group 1, in column group 0.
        population : bool
            With effects: whether it is for the population that the rows and columns were drawn
            from, rather than for these ones.
        """
        from lbmlib.fit.questions.contrast import contrast

        return contrast(self._estimates(), weights, population)

    def impute(
        self,
        X: Any = None,
        covariates: Any = None,
        offset: Any = None,
        return_uncertainty: bool = False,
        random_state: Seed = 0,
    ) -> Any:
        """The table with each missing cell's expected value, or its likeliest category.

        Parameters
        ----------
        X, covariates, offset : optional
            Other rows than the fitted ones, as in `predict_memberships`. A loaded fit needs them.
        return_uncertainty : bool
            Whether to return `cells` too.
        random_state : int, numpy.random.Generator or None
            Seeds the draws from which the intervals come.

        Returns
        -------
        filled : (n, d) table
            Sparse if the table is, a DataFrame if it has names, and otherwise an array.
        cells : DataFrame
            For each missing cell: `row`, `column`, `estimate`, 95% limits `low` and `high` of the
            cell itself, and `mean_low` and `mean_high` of its expected value. A category has a
            `probability` instead.
        """
        from lbmlib.fit.questions.imputation import Gaps, impute

        result, dataset = self._result, self._estimates()
        if X is None:
            gaps = Gaps.of_fitted(result, dataset)
        else:
            gaps = Gaps.of_new(read_for(X, result.family), result, dataset, covariates, offset)
        return impute(gaps, dataset, return_uncertainty, random_state)

    def check_fit(self) -> "pd.DataFrame":
        """The table's zeros, margins, variance and largest cells beside those of simulated tables.

        Returns
        -------
        comparisons : DataFrame
            By statistic: `observed`; the median, least and greatest over the simulated tables, as
            `simulated`, `low` and `high`; and whether the model `agrees` with the table.
        """
        import pandas as pd

        if not (check := self._checked()):
            raise ValueError("this fit was saved with neither its table nor a check: fit it again")
        return pd.DataFrame(check.comparisons).set_index("statistic")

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
