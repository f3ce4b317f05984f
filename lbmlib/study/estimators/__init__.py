"""The study's estimators, each the module of its name.

A module's `estimate` takes a list of `Problem`s and returns their `record`. Only `complete` is
given the true labels as well. A function of the user's is run by the module `function`.
"""

import re
from typing import NamedTuple, Self

ESTIMATORS = ("complete", "variational", "mle")
SHIPPED = {"spectral": f"{__name__}.spectral:fit"}  # functions that need no declaring


class Source(NamedTuple):
    """Where a function is, written `module:function` or `folder/module:function`."""

    folder: str
    module: str
    function: str

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"(.*/)?(\w+(?:\.\w+)*?)(?:\.py)?:(\w+)", text.strip())
        if not found:
            raise ValueError(f"'{text}' should name a function as module:function")
        return cls(found[1] or "", found[2], found[3])
