# blockmodels' own search with one covariate. Prints CPU seconds, g, m and the coefficient.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(blockmodels))
set.seed(1)
x <- as.matrix(read.table(arguments[2]))
y <- as.matrix(read.table(arguments[3]))
build <- get(paste0("BM_", arguments[1], "_covariates"))
time <- system.time(capture.output({
  model <- build("LBM", x, list(y), verbosity = 0, plotting = "", ncores = 1)
  model$estimate()
}))
best <- which.max(model$ICL)
groups <- c(ncol(model$memberships[[best]]$Z1), ncol(model$memberships[[best]]$Z2))
cat("\n", time[["user.self"]] + time[["sys.self"]], groups, model$model_parameters[[best]]$beta, "\n")
