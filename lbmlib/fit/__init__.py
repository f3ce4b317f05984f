"""Fitting a user's table: reading it, the estimator, trust in its intervals, and its report."""
