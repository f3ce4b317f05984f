# The default study. docs/config.md lists every key.
#
# Each family's paths start where labels are often wrong, and end where `expected_mislabelled`
# predicts at most about 0.002 wrong labels in a matrix.
study: default
seed: 1

families:
  # The example to copy: the density is b(x) exp(alpha t(x) - psi(alpha)).
  rayleigh:
    description: amplitudes; alpha is -1 / (2 scale^2)
    support: {kind: continuous, low: 0}
    natural_range: {high: 0}
    statistic: x**2
    log_base: log(x)
    log_partition: -log(-2*alpha)
    sampler: {distribution: rayleigh, scale: sqrt(-1/(2*alpha))}

scenarios:
  # Every statement, the MLE included.
  bernoulli:
    family: bernoulli
    pi: [0.4, 0.6]
    rho: [0.25, 0.35, 0.4]
    mean: [[0.77, 0.23, 0.59], [0.28, 0.38, 0.77]]
    sizes: [[25, 25], [50, 50], [100, 100], [200, 200]]
  poisson: &every_statement
    family: poisson
    pi: [0.4, 0.6]
    rho: [0.35, 0.65]
    mean: [[3.85, 2.46], [2.52, 3.4]]
    sizes: [[50, 50], [100, 100], [200, 200]]
  gaussian_known_variance:
    <<: *every_statement
    family: gaussian_known_variance
    mean: [[0.43, -0.34], [-0.3, 0.22]]
  rayleigh:
    <<: *every_statement
    description: The family that this config defines.
    family: rayleigh
    mean: [[3.11, 1.41], [1.47, 2.49]]

  # The other families: all but the statements about the observed likelihood.
  binomial: &square
    family: binomial
    pi: [0.4, 0.6]
    rho: [0.35, 0.65]
    mean: [[5.95, 4.25], [4.35, 5.5]]
    sizes: [[25, 25], [60, 60], [150, 150]]
    estimators: [complete, variational]
    statements:
      [prop-3.1, prop-3.2, prop-4.5, prop-4.6, prop-4.7, prop-5.4, prop-5.5, thm-6.2, lem-C.1,
       prop-C.2, prop-C.4, beyond-recovery, beyond-intervals]
  geometric: {<<: *square, family: geometric, mean: [[4.19, 1.11], [1.19, 2.9]]}
  negative_binomial: {<<: *square, family: negative_binomial, mean: [[6.27, 2.79], [2.92, 5.01]]}
  exponential: {<<: *square, family: exponential, mean: [[1.85, 0.61], [0.65, 1.36]]}
  gamma: {<<: *square, family: gamma, mean: [[3.04, 1.43], [1.49, 2.47]]}
  gaussian_known_mean: {<<: *square, family: gaussian_known_mean, mean: [[2.36, 0.5], [0.55, 1.54]]}

  # Unequal sides.
  bernoulli-unequal: &tall
    description: n = d², which keeps H4.
    family: bernoulli
    pi: [0.4, 0.6]
    rho: [0.35, 0.65]
    mean: [[0.9, 0.15], [0.18, 0.75]]
    sizes: [[100, 10], [400, 20], [1600, 40]]
    estimators: [complete, variational]
    statements: [prop-3.1, thm-6.2, beyond-recovery, beyond-intervals]
  binomial-unequal:
    <<: *tall
    description: d = log² n, which keeps H4.
    family: binomial
    mean: [[6.7, 3.6], [3.75, 5.9]]
    sizes: [[25, 10], [100, 21], [600, 41]]
  poisson-unequal: &unequal
    <<: *tall
    description: n = 2.5 d.
    family: poisson
    mean: [[4.35, 2.23], [2.31, 3.6]]
    sizes: [[40, 16], [200, 80]]
  geometric-unequal: {<<: *unequal, family: geometric, mean: [[4.59, 1.03], [1.12, 3.03]]}
  gamma-unequal: {<<: *unequal, family: gamma, mean: [[3.2, 1.37], [1.44, 2.53]]}
  gaussian_known_variance-unequal:
    {<<: *unequal, family: gaussian_known_variance, mean: [[0.66, -0.53], [-0.46, 0.33]]}
  negative_binomial-unequal: &wide
    <<: *unequal
    description: d = 2.5 n.
    family: negative_binomial
    mean: [[6.59, 2.68], [2.82, 5.14]]
    sizes: [[16, 40], [80, 200]]
  exponential-unequal: {<<: *wide, family: exponential, mean: [[1.95, 0.59], [0.63, 1.4]]}
  gaussian_known_mean-unequal:
    {<<: *wide, family: gaussian_known_mean, mean: [[2.61, 0.46], [0.51, 1.62]]}

  # Symmetry.
  mirrored: &symmetry
    description: "Remark 2.9's first example: α is symmetric but ρ is not, so #Sym = 1."
    family: gaussian_known_variance
    pi: [1/2, 1/2]
    rho: [1/3, 2/3]
    alpha: [[1, -1], [-1, 1]]
    sizes: [[30, 30], [100, 100]]
    statements: [thm-5.1, cor-5.2, prop-5.6, prop-5.8, prop-5.9, thm-6.1, thm-6.2]
  symmetric:
    <<: *symmetry
    description: "Remark 2.9's second example, with #Sym = 2."
    rho: [1/2, 1/2]
    sizes: [[40, 40], [160, 160]]
  symmetric-six:
    <<: *symmetry
    description: "Three exchangeable groups on each side, with #Sym = 6."
    pi: [1/3, 1/3, 1/3]
    rho: [1/3, 1/3, 1/3]
    alpha: [[1, -1, -1], [-1, 1, -1], [-1, -1, 1]]
    sizes: [[30, 30], [90, 90]]

  # The edge of the theory.
  fixed-d:
    <<: *tall
    description: d stays at 20, which breaks H4.
    mean: [[0.3, 0.6], [0.55, 0.35]]
    sizes: [[250, 20], [1000, 20]]
  phase:
    <<: *tall
    description: A grid of sizes on both sides of the Chernoff boundary.
    mean: [[0.72, 0.3], [0.35, 0.62]]
    sizes: [[16, 16], [32, 32], [64, 64], [128, 128], [256, 256]]
    grid: true
    replicates: 200
    estimators: [variational]
  slow-drift: &drift
    description: The separation shrinks as n^(−1/4), slowly enough.
    family: gaussian_known_variance
    pi: [0.4, 0.6]
    rho: [0.35, 0.65]
    alpha: [[1.6*n**-0.25, -1.3*n**-0.25], [-1.1*n**-0.25, 0.8*n**-0.25]]
    sizes: [[25, 25], [200, 200]]
    replicates: 200
    estimators: [complete]
  fast-drift:
    <<: *drift
    description: The separation shrinks as n^(−0.6), too fast.
    alpha: [[5*n**-0.6, -4*n**-0.6], [-3.5*n**-0.6, 2.5*n**-0.6]]
    sizes: [[25, 25], [100, 100]]

  # Models outside the paper.
  unknown-variance: &extension
    description: A mean and a variance in each block.
    family: gaussian
    pi: [0.4, 0.6]
    rho: [0.35, 0.65]
    mean: [[0.6, -0.5], [-0.4, 0.3]]
    variance: [[1, 2], [0.5, 1]]
    sizes: [[30, 30], [100, 100]]
    estimators: [variational]
  categorical:
    <<: *extension
    description: Three unordered levels.
    family: categorical
    mean: [[[0.6, 0.3, 0.1], [0.2, 0.3, 0.5]], [[0.2, 0.5, 0.3], [0.5, 0.35, 0.15]]]
    variance: null
  degree-corrected: &counts
    <<: *extension
    description: Poisson counts with log-normal row and column effects.
    family: poisson
    mean: [[6, 2], [2.5, 5]]
    variance: null
    degree_spread: 0.5
  missing-cells:
    <<: *counts
    description: Poisson counts with 30% of the cells missing.
    mean: [[4.5, 2.2], [2.3, 3.8]]
    degree_spread: 0
    missing: 0.3
  over-dispersed:
    <<: *counts
    description: Negative-binomial counts, fitted as Poisson.
    family: negative_binomial
    fit_family: poisson
    degree_spread: 0
