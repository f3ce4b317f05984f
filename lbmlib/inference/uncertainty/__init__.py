"""Covariances and intervals."""
