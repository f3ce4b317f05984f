"""Exponential families, from their YAML description."""

from lbmlib.families.base import Family, Interval
from lbmlib.families.catalogue import FamilyLike, get_family
from lbmlib.families.one_parameter import OneParameterFamily

__all__ = ["Family", "FamilyLike", "Interval", "OneParameterFamily", "get_family"]
