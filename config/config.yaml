# The default study. docs/config.md lists every key.
#
# The sizes come from theory. A path's last three start where 0.4% of the labels are expected to be
# wrong, so that a rate can be read, and end where under 0.001 labels of a matrix are. A fourth size
# before them shows the estimators while labels are uncertain. Unless a scenario says otherwise it
# has 10,000 replicates at its largest size.
study: default
seed: 1
chunk_size: 2500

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
  bernoulli: &every_statement
    family: bernoulli
    pi: [0.4, 0.6]
    rho: [0.25, 0.35, 0.4]
    mean: [[0.88, 0.11, 0.65], [0.17, 0.31, 0.88]]
    sizes: [[16, 16], [32, 32], [64, 64], [128, 128]]
    smaller_replicates: 1000
    probe_replicates: 100
  rayleigh: &two_by_two
    <<: *every_statement
    description: The family that this config defines.
    family: rayleigh
    rho: [0.35, 0.65]
    mean: [[3.98, 1.16], [1.24, 2.81]]
    sizes: [[15, 15], [30, 30], [60, 60], [120, 120]]

  # All but Theorem 6.1, which the next three test in these families.
  poisson: &no_mle
    <<: *two_by_two
    description: ""
    family: poisson
    mean: [[4.41, 2.21], [2.29, 3.64]]
    estimators: [complete, variational]
    smaller_replicates: 3000  # so that no rate of n^-0.4 is within the tolerance, even pi's
  gaussian_known_variance:
    <<: *no_mle
    family: gaussian_known_variance
    mean: [[0.66, -0.53], [-0.47, 0.34]]
    smaller_replicates: 1000

  # More groups.
  many-groups:
    description: Five row groups and four column groups.
    family: poisson
    pi: [0.16, 0.18, 0.2, 0.22, 0.24]
    rho: [0.22, 0.24, 0.26, 0.28]
    mean:
      - [4.8, 1.2, 2.8, 2.1]
      - [1.2, 4.2, 2.1, 3.5]
      - [2.8, 2.1, 5.4, 1.2]
      - [2.1, 3.5, 1.2, 1.4]
      - [1.7, 1.2, 2.8, 4.8]
    sizes: [[24, 24], [40, 40], [80, 80], [160, 160]]
    smaller_replicates: 1000
    probe_replicates: 100
  near-symmetric:
    description: Swapping the groups in pairs, on both sides, nearly leaves θ as it is.
    family: gaussian_known_variance
    pi: [0.22, 0.23, 0.27, 0.28]
    rho: [0.24, 0.24, 0.26, 0.26]
    alpha:
      - [1.05, -0.9, 0.45, -0.3]
      - [-0.9, 0.8, -0.3, 0.45]
      - [-0.55, 0.2, 1.2, -0.75]
      - [0.2, -0.55, -0.75, 0.95]
    sizes: [[22, 22], [36, 36], [72, 72], [144, 144]]
    smaller_replicates: 1000
    probe_replicates: 100
  rare-group:
    description: One row in twenty is in the first group.
    family: gamma
    pi: [0.05, 0.4, 0.55]
    rho: [0.2, 0.25, 0.25, 0.3]
    mean: [[4.2, 1, 2, 6.2], [1, 3.1, 1, 2], [2, 1, 4.2, 1]]
    sizes: [[50, 16], [100, 25], [200, 42], [400, 80]]
    smaller_replicates: 1000
    probe_replicates: 100

  # The other families: all but the statements about the observed likelihood.
  binomial: &square
    family: binomial
    pi: [0.4, 0.6]
    rho: [0.35, 0.65]
    mean: [[6.21, 4.04], [4.16, 5.64]]
    sizes: [[22, 22], [44, 44], [88, 88]]
    smaller_replicates: 1000
    estimators: [complete, variational]
    statements:
      [prop-3.1, prop-3.2, prop-4.5, prop-4.6, prop-4.7, prop-5.4, prop-5.5, thm-6.2, lem-C.1,
       prop-C.2, prop-C.4, beyond-recovery, beyond-intervals]
  geometric: {<<: *square, family: geometric, mean: [[5.43, 0.9], [0.99, 3.3]]}
  negative_binomial: {<<: *square, family: negative_binomial, mean: [[7.32, 2.46], [2.62, 5.41]]}
  gaussian_known_mean: {<<: *square, family: gaussian_known_mean, mean: [[3.25, 0.39], [0.44, 1.81]]}

  # Unequal sides.
  bernoulli-unequal: &tall
    description: d = n^(2/3), which keeps H4.
    family: bernoulli
    pi: [0.4, 0.6]
    rho: [0.35, 0.65]
    mean: [[0.9, 0.15], [0.18, 0.75]]
    sizes: [[64, 16], [165, 30], [400, 54]]
    smaller_replicates: 1000
    estimators: [complete, variational]
    statements: [prop-3.1, thm-6.2, beyond-recovery, beyond-intervals]
  exponential-unequal:
    <<: *tall
    description: d = 2.5 n.
    family: exponential
    mean: [[2.59, 0.47], [0.52, 1.61]]
    sizes: [[16, 40], [32, 80], [64, 160]]

  # Symmetry.
  symmetric: &symmetry
    description: "Remark 2.9's second example, with #Sym = 2."
    family: gaussian_known_variance
    pi: [1/2, 1/2]
    rho: [1/2, 1/2]
    alpha: [[1, -1], [-1, 1]]
    sizes: [[40, 40], [100, 100]]
    smaller_replicates: 1000
    probe_replicates: 100
    statements: [thm-5.1, prop-5.6, prop-5.8, prop-5.9, thm-6.1, thm-6.2]
  symmetric-six:
    <<: *symmetry
    description: "Three exchangeable groups on each side, with #Sym = 6."
    pi: [1/3, 1/3, 1/3]
    rho: [1/3, 1/3, 1/3]
    alpha: [[1, -1, -1], [-1, 1, -1], [-1, -1, 1]]
    sizes: [[45, 45], [90, 90]]
    replicates: 2000
    statements: [thm-5.1, prop-5.6, prop-5.8, prop-5.9, thm-6.1]
  mirrored:
    <<: *symmetry
    description: "Remark 2.9's first example, transposed: α is symmetric but π is not, so #Sym = 1."
    pi: [1/3, 2/3]
    sizes: [[60, 20], [600, 30]]
    replicates: 200
    estimators: [complete]
    statements: [thm-5.1, cor-5.2, prop-5.6, prop-5.8, prop-5.9]

  # The edge of the theory.
  fixed-d:
    <<: *tall
    description: d stays at 20, which breaks H4.
    mean: [[0.3, 0.6], [0.55, 0.35]]
    sizes: [[250, 20], [1000, 20]]
    replicates: 2000
    statements: [thm-6.2, beyond-recovery, beyond-intervals]
  phase:
    <<: *tall
    description: A grid of sizes on both sides of the Chernoff boundary.
    mean: [[0.72, 0.3], [0.35, 0.62]]
    sizes: [[16, 16], [32, 32], [64, 64], [128, 128], [256, 256]]
    grid: true
    replicates: 200
    sampler_replicates: 60
    estimators: [variational]
    statements: [beyond-recovery, beyond-sampler]
  slow-drift: &drift
    description: The separation shrinks as n^(−1/4), slowly enough.
    family: gaussian_known_variance
    pi: [0.4, 0.6]
    rho: [0.35, 0.65]
    alpha: [[2*n**-0.25, -1.6*n**-0.25], [-1.4*n**-0.25, n**-0.25]]
    sizes: [[25, 25], [200, 200]]
    replicates: 200
    probe_replicates: 100
    estimators: [complete]
  fast-drift:
    <<: *drift
    description: The separation shrinks as n^(−0.6), too fast.
    alpha: [[5*n**-0.6, -4*n**-0.6], [-3.5*n**-0.6, 2.5*n**-0.6]]
    sizes: [[25, 25], [100, 100]]
    probe_replicates: 50

  # An estimator from outside, as a user's own would be run.
  spectral:
    description: The spectral baseline, beside variational EM.
    family: poisson
    pi: [0.4, 0.6]
    rho: [0.35, 0.65]
    mean: [[4.41, 2.21], [2.29, 3.64]]
    sizes: [[30, 30], [120, 120]]
    replicates: 1000
    estimators: [variational, spectral]
    statements: [beyond-estimators]

  # Models outside the paper.
  unknown-variance: &extension
    description: A mean and a variance in each block.
    family: gaussian
    pi: [0.4, 0.6]
    rho: [0.35, 0.65]
    mean: [[0.6, -0.5], [-0.4, 0.3]]
    variance: [[1, 2], [0.5, 1]]
    sizes: [[30, 30], [100, 100]]
    replicates: 4000
    smaller_replicates: 500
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
    replicates: 1000  # each is fitted twice more, with its dispersion
    smaller_replicates: 100

  # Findings outside the paper.
  chosen-groups:
    description: ICL chooses the numbers of groups, at sizes on both sides of its threshold.
    family: bernoulli
    pi: [0.3, 0.3, 0.4]
    rho: [0.4, 0.6]
    mean: [[0.7, 0.3], [0.45, 0.45], [0.25, 0.65]]
    sizes: [[100, 25], [140, 35], [200, 50], [320, 80]]
    replicates: 200
    estimators: [variational]
    fit_groups: icl
    statements: [beyond-icl]
  wilks:
    description: The ratios of likelihoods and of ELBOs, on every matrix.
    family: negative_binomial
    pi: [0.4, 0.6]
    rho: [0.35, 0.65]
    mean: [[7.32, 2.46], [2.62, 5.41]]
    sizes: [[16, 16], [70, 70]]
    replicates: 1500
    probe_replicates: 1500
    estimators: [variational, mle]
    statements: [beyond-wilks]
  sparse-below: &sparse
    description: Means of order log n / n, below the threshold for exact recovery.
    family: poisson
    pi: [0.45, 0.55]
    rho: [0.4, 0.6]
    mean: [[4.5*log(n)/n, 0.9*log(n)/n], [0.9*log(n)/n, 4*log(n)/n]]
    sizes: [[100, 100], [200, 200], [400, 400]]
    replicates: 1000
    estimators: [variational]
    statements: [beyond-sparse]
  sparse-above:
    <<: *sparse
    description: Means of order log n / n, above the threshold.
    mean: [[11*log(n)/n, 2*log(n)/n], [2*log(n)/n, 9*log(n)/n]]
    sizes: [[60, 60], [120, 120], [240, 240]]
    replicates: 800
  speed:
    description: Close sizes, around the one from which intervals cover within 0.01.
    family: gaussian_known_variance
    pi: [0.4, 0.6]
    rho: [0.3, 0.7]
    mean: [[0.5, -0.42], [-0.42, 0.42]]
    sizes: [[84, 21], [128, 32], [280, 70]]
    replicates: 10000
    estimators: [variational]
    statements: [beyond-speed]
