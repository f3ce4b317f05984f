"""The observed likelihood, and the estimator that maximises it."""
