"""The workflow's stages: simulate, fit, align and covariance."""
