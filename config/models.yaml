# Normality and coverage in the models that `lbmlib fit` chooses among. A replicate here takes
# about 30 ms, so they are a study of their own: snakemake --cores 16 --configfile config/models.yaml
study: models
scenarios:
  bernoulli-effects: &model
    description: 0/1 cells with row and column effects on the log-odds.
    family: bernoulli
    pi: [0.4, 0.6]
    rho: [0.35, 0.65]
    mean: [[0.7, 0.25], [0.3, 0.65]]
    degree_spread: 0.5
    sizes: [[40, 40], [100, 100]]
    replicates: 1000
    smaller_replicates: 100
    estimators: [variational]
  binomial-effects:
    <<: *model
    description: Successes in ten trials, with effects.
    family: binomial
    mean: [[6, 3.5], [4, 5.5]]
  negative-binomial-effects:
    <<: *model
    description: Over-dispersed counts with effects, and their size estimated.
    family: negative_binomial
    constants: {successes: 2}
    estimate: [successes]
    mean: [[6, 2], [2.5, 5]]
  gamma-effects:
    <<: *model
    description: Positive numbers with effects, and their shape estimated.
    family: gamma
    estimate: [shape]
    mean: [[6, 2], [2.5, 5]]
  gaussian-effects:
    <<: *model
    description: A mean and a variance in each block, with effects.
    family: gaussian
    mean: [[0.6, -0.5], [-0.4, 0.3]]
    variance: [[1, 2], [0.5, 1]]
  poisson-covariate:
    <<: *model
    description: Counts with a covariate of the cells.
    family: poisson
    mean: [[4.5, 2.2], [2.3, 3.8]]
    degree_spread: 0
    coefficient: 0.5
  bernoulli-covariate:
    <<: *model
    description: 0/1 cells with a covariate of the cells.
    degree_spread: 0
    coefficient: 0.5
  poisson-outliers:
    <<: *model
    description: Counts, of which one in a hundred is wild.
    family: poisson
    mean: [[4.5, 2.2], [2.3, 3.8]]
    degree_spread: 0
    outliers: 0.01
  gaussian-outliers:
    <<: *model
    description: Measurements with effects, of which one in a hundred is wild.
    family: gaussian
    mean: [[0.6, -0.5], [-0.4, 0.3]]
    variance: [[1, 2], [0.5, 1]]
    outliers: 0.01
  weights:
    <<: *model
    description: Non-negative weights with exact zeros, and both constants estimated.
    family: tweedie
    estimate: [shape, jumps]
    mean: [[2, 0.5], [0.6, 1.6]]
    degree_spread: 0
  skewed:
    <<: *model
    description: Log-normal cells.
    family: lognormal
    mean: [[0.6, -0.5], [-0.4, 0.3]]
    variance: [[1, 2], [0.5, 1]]
    degree_spread: 0
  proportions:
    <<: *model
    description: Logit-normal cells, with effects.
    family: logitnormal
    mean: [[0.6, -0.5], [-0.4, 0.3]]
    variance: [[1, 2], [0.5, 1]]
  ratings:
    <<: *model
    description: Ratings from 1 to 5, whose shape is estimated.
    family: ordinal
    constants: {peak: 1, ends: 0.3}
    estimate: [peak, ends]
    mean: [[3.6, 2.6], [2.7, 3.4]]
    degree_spread: 0
