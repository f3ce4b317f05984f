# For study.py: 10,000 matrices and all three estimators, in a config that version 0.1.0 runs too.
scenarios:
  counts:
    family: poisson
    pi: [0.3, 0.3, 0.4]
    rho: [0.25, 0.35, 0.4]
    mean: [[3.6, 1.9, 2.7], [2.1, 3.3, 1.6], [1.5, 2.4, 3.8]]
    sizes: [[100, 100]]
    replicates: 10000
    statements: [prop-3.1, thm-6.1, thm-6.2]
