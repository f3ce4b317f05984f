"""The Latent Block Model: co-clustering with intervals, and simulation tests of its theory."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that each job and command pays only for what it needs.
_HOMES = {
    "families": ["get_family"],
    "model.parameters": ["Parameters"],
    "model.simulation": ["simulate"],
    "model.labels": ["align", "confusion_matrix", "label_distance"],
    "model.symmetry": ["count_symmetries", "equivalent", "symmetries"],
    "model.separation": [
        "chernoff_exponents",
        "distinctness",
        "expected_mislabelled",
        "required_size",
    ],
    "model.ratios": ["Ratios"],
    "inference.complete": ["complete_estimate", "complete_log_likelihood"],
    "inference.likelihood.observed": ["log_likelihood"],
    "inference.likelihood.mle": ["maximum_likelihood"],
    "io.netcdf": ["open_result"],
    "study.regenerate": ["regenerate"],
    "fit.tables": ["read_table"],
    "fit.estimator": ["LatentBlockModel"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'lbmlib' has no attribute '{name}'")
    return getattr(import_module(f"lbmlib.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
