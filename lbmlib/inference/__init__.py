"""Estimators, likelihoods and covariances. NumPy in, NumPy out.

Memberships are (groups, items) here, so that a sum over groups runs along whole rows. A leading
axis, where there is one, stacks starts or labellings into a single matrix product.
"""
