# The built-in families, written as a user writes one under `families:` in the config.
bernoulli:
  description: 0 or 1; alpha is the log-odds
  support: {kind: discrete, low: 0, high: 1}
  log_partition: log1p(exp(alpha))
  link: logit

binomial:
  description: successes in a known number of trials; alpha is the log-odds
  constants: {trials: 10}
  support: {kind: discrete, low: 0, high: trials}
  log_base: loggamma(trials + 1) - loggamma(x + 1) - loggamma(trials - x + 1)
  log_partition: trials * log1p(exp(alpha))
  link: logit

poisson:
  description: counts; alpha is the log of the mean
  support: {kind: discrete, low: 0}
  log_base: -loggamma(x + 1)
  log_partition: exp(alpha)
  link: log

geometric:
  description: failures before the first success; alpha is log P(failure)
  support: {kind: discrete, low: 0}
  natural_range: {high: 0}
  log_partition: -log(1 - exp(alpha))
  link: log
  sampler: {distribution: geom, p: -expm1(alpha), loc: -1}

negative_binomial:
  description: failures before a known number of successes; alpha is log P(failure)
  constants: {successes: 3}
  support: {kind: discrete, low: 0}
  natural_range: {high: 0}
  log_base: loggamma(x + successes) - loggamma(successes) - loggamma(x + 1)
  log_partition: -successes * log(1 - exp(alpha))
  link: log
  sampler: {distribution: nbinom, n: successes, p: -expm1(alpha)}

exponential:
  description: waiting times; alpha is minus the rate
  support: {kind: continuous, low: 0}
  natural_range: {high: 0}
  log_partition: -log(-alpha)
  link: log
  sampler: {distribution: expon, scale: -1/alpha}

gamma:
  description: positive numbers with a known shape; alpha is minus the rate
  constants: {shape: 2}
  support: {kind: continuous, low: 0}
  natural_range: {high: 0}
  log_base: (shape - 1) * log(x) - loggamma(shape)
  log_partition: -shape * log(-alpha)
  link: log
  sampler: {distribution: gamma, a: shape, scale: -1/alpha}

gaussian_known_variance:
  description: Gaussian with a known variance; alpha is the mean over the variance
  constants: {variance: 1}
  support: {kind: continuous}
  log_base: -x**2 / (2*variance) - log(2*pi*variance) / 2
  log_partition: variance * alpha**2 / 2
  link: identity
  sampler: {distribution: norm, loc: variance * alpha, scale: sqrt(variance)}

gaussian_known_mean:
  description: Gaussian with a known mean; alpha is -1 / (2 variance)
  constants: {mean: 0}
  support: {kind: continuous}
  natural_range: {high: 0}
  statistic: (x - mean)**2
  log_base: -log(2*pi) / 2
  log_partition: -log(-2*alpha) / 2
  link: log
  sampler: {distribution: norm, loc: mean, scale: sqrt(-1/(2*alpha))}
