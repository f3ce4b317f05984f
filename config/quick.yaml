# A small study that runs every stage. It has too few replicates for most verdicts.
study: quick
replicates: 100

families:
  continuous_bernoulli:  # no sampler, so draws invert the density
    support: {kind: continuous, low: 0, high: 1}
    log_partition: log(expm1(alpha) / alpha)

scenarios:
  bernoulli:
    family: bernoulli
    pi: [0.4, 0.6]
    rho: [1/3, 2/3]
    mean: [[0.85, 0.2], [0.25, 0.7]]
    sizes: [[25, 25], [50, 50], [100, 100]]
    probe_replicates: 60
  symmetric:
    description: A parameter with two symmetries, in a family without a sampler.
    family: continuous_bernoulli
    pi: [1/2, 1/2]
    rho: [1/2, 1/2]
    alpha: [[4, -4], [-4, 4]]
    sizes: [[30, 30], [60, 60]]
    probe_replicates: 60
    statements: [thm-5.1, prop-5.9, thm-6.1]
