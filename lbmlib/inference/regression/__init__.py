"""Models with more to estimate than groups: effects, covariates, constants, units and outliers.

A cell of block (k, l) has the linear predictor eta_kl + o_ij on the scale of its family's link,

    o_ij = a_i + b_j + beta . y_ij + offset_ij.

`alternation` takes turns: it finds groups with the rest held fixed, through `layering`, and the
rest with the groups held fixed, through `effects`, `constants` and `outliers`.
"""
