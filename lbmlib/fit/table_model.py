"""A model and its fit to a table, without scikit-learn, which takes longer to load than a fit."""

import json
from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from lbmlib.arrays import Seed
from lbmlib.families import Family, FamilyLike, get_family
from lbmlib.families.categorical import Categorical
from lbmlib.fit.candidates import in_numbers_or_words
from lbmlib.fit.covariates import with_terms
from lbmlib.fit.fitting import Result, fit_table
from lbmlib.fit.request import Request
from lbmlib.fit.tables import Table, as_table
from lbmlib.io.files import PathLike, write_text

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from lbmlib.fit.questions.check import Check

AUTO = "auto"
SAVED = "n_row_clusters", "n_column_clusters", "degree_corrected", "random_state", "max_clusters"


class TableModel:
    """What `lbmlib fit` needs of `LatentBlockModel`, which documents the parameters."""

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
        table, groups = read_for(X, family), (self.n_row_clusters, self.n_column_clusters)
        request = Request(
            family, groups, self.max_clusters, self.degree_corrected, self.random_state
        )
        return self._adopt(fit_table(table, with_terms(table, covariates, offset), request))

    def _adopt(self, result: Result, dataset: "xr.Dataset | None" = None) -> Self:
        self._found, self._dataset, fit = result, dataset, result.fit
        self.n_row_clusters_, self.n_column_clusters_ = fit.theta.groups
        self.row_labels_, self.column_labels_ = fit.labels
        self._check: Check | None = None
        self.elbo_, self.icl_ = float(fit.elbo), result.icl
        self.family_, self.degree_corrected_ = result.family, bool(result.model.effects)
        self.n_iter_, self.converged_ = int(fit.iterations), fit.converged
        self.n_features_in_ = len(self.column_labels_)
        self.__dict__.pop("feature_names_in_", None)
        if result.table.column_names is not None:
            self.feature_names_in_ = result.table.column_names.copy()
        return self

    @property
    def _result(self) -> Result:
        if not hasattr(self, "_found"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("this model is not fitted yet: call `fit` first")
        return self._found

    def _estimates(self) -> "xr.Dataset":
        """The dataset itself, made when it is first needed."""
        from lbmlib.fit.dataset import to_dataset

        result = self._result
        if self._dataset is None:
            self._dataset = to_dataset(result)
        return self._dataset

    def _checked(self) -> "Check | None":
        """The check of fit. A loaded fit has the one that it was saved with, if any."""
        from lbmlib.fit.questions.check import Check, check_fit

        if self._result.data.x is None:
            dataset = self._estimates()
            return Check.from_json(dataset.check) if "check" in dataset.attrs else None
        self._check = self._check or check_fit(self._result)
        return self._check

    def to_dataset(self) -> "xr.Dataset":
        """Estimates with 95% intervals, memberships, names and diagnostics."""
        return self._estimates().copy(deep=True)

    def save(self, path: PathLike) -> None:
        """Writes `to_dataset()` and the check of fit as netCDF. The table's cells are not in it."""
        from lbmlib.io.netcdf import save_result

        given = {name: getattr(self, name) for name in SAVED}
        settings: dict[str, Any] = {k: int(v) for k, v in given.items() if isinstance(v, Integral)}
        settings |= {k: v for k, v in given.items() if v is None or isinstance(v, bool)}
        if isinstance(self.family, str) and self.family == AUTO:
            settings["family"] = AUTO
        dataset = self._estimates().assign_attrs(settings=json.dumps(settings))
        if check := self._checked():
            dataset.attrs["check"] = check.to_json()
        save_result(dataset, path, "fit")

    def plot(self, kind: str = "reordered") -> "Figure":
        """One of: table, reordered, blocks, search, certainty, residuals."""
        from lbmlib.fit.report.figures import draw

        return draw(kind, self._result, self._estimates())

    def save_report(self, path: PathLike, title: str = "a table") -> None:
        """Writes one HTML page that needs no other file."""
        write_text(path, self.report(title, beside_files=False))

    def report(self, title: str, beside_files: bool) -> str:
        from lbmlib.fit.report.page import page

        return page(self._result, self._estimates(), self._checked(), title, beside_files)


def read_for(x: Any, family: Family | None) -> Table:
    if family is None:
        return in_numbers_or_words(lambda categorical: as_table(x, categorical=categorical))
    categorical = isinstance(family, Categorical)
    table = as_table(x, categorical=categorical)
    if table.levels and not categorical:
        raise ValueError(f"the cells are words, but {family.name} takes numbers: use categorical")
    return table
