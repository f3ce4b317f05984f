"""Fitting a user's table: the scikit-learn estimator, and what it reports."""

from lbmlib.estimator.model import LatentBlockModel

__all__ = ["LatentBlockModel"]
