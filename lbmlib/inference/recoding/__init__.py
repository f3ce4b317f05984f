"""Tables that no family suits as they stand, and what they are recoded as before a fit.

A recoding is found from the values alone, and no group changes it.
"""

from lbmlib.inference.recoding.base import Recoding
from lbmlib.inference.recoding.curves import LogCounts, RootCounts
from lbmlib.inference.recoding.scales import Sizes
from lbmlib.inference.recoding.spreads import Spreads
from lbmlib.inference.recoding.steps import ColumnSteps, RowSteps, ScaleSteps
from lbmlib.inference.recoding.zeros import NonZeros, Pattern

KINDS = {
    kind.__name__: kind
    for kind in (
        *(ColumnSteps, RowSteps, ScaleSteps, LogCounts, RootCounts),
        *(Sizes, Spreads, NonZeros, Pattern),
    )
}

__all__ = ["KINDS", "Recoding"]
