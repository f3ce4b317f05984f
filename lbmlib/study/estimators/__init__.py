"""The study's estimators, each the module of its name.

A module's `estimate` takes a list of `Problem`s and returns their `record`. Only `complete` is
given the true labels as well.
"""

ESTIMATORS = ("complete", "variational", "mle")
