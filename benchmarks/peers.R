# Fits one matrix with an installed R package. Prints CPU seconds, row labels and column labels.
arguments <- commandArgs(trailingOnly = TRUE)
package <- arguments[1]
family <- arguments[2]
numbers <- as.integer(arguments[4:7])
x <- matrix(readBin(arguments[3], "double", prod(numbers[1:2])), numbers[1], byrow = TRUE)
groups <- numbers[3:4]
suppressMessages(library(package, character.only = TRUE))
set.seed(1)

fit_blockcluster <- function() {
  type <- c(bernoulli = "binary", poisson = "contingency", gaussian = "continuous")[[family]]
  fit <- cocluster(x, datatype = type, nbcocluster = groups, nbCore = 1)
  list(fit@rowclass, fit@colclass)
}

# It has no fit at given numbers of groups, so its search is stopped at their sum.
fit_blockmodels <- function() {
  limits <- if (groups[1] > 0) list(explore_min = sum(groups), explore_max = sum(groups))
  settings <- c(list("LBM", x, verbosity = 0, plotting = "", ncores = 1), limits)
  model <- do.call(get(paste0("BM_", family)), settings)
  model$estimate()
  best <- model$memberships[[if (groups[1] > 0) sum(groups) else which.max(model$ICL)]]
  list(max.col(best$Z1), max.col(best$Z2))
}

time <- system.time(capture.output(labels <- get(paste0("fit_", package))()))
cat("\n", time[["user.self"]] + time[["sys.self"]], "\n", labels[[1]], "\n", labels[[2]], "\n")
