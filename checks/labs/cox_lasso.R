# R's side of cox_lasso.py: Rscript cox_lasso.R FOLDER SEED...
# For each table of time, event and markers in FOLDER, writes cv.glmnet's coefficients by seed.

words <- commandArgs(trailingOnly = TRUE)
for (file in list.files(words[1], "\\.table$", full.names = TRUE)) {
  numbers <- readBin(file, "double", file.size(file) / 8)
  table <- matrix(numbers[-1], numbers[1])
  # glmnet refuses a time of 0, and only the order of the times matters.
  y <- cbind(time = table[, 1] + 1, status = table[, 2])
  X <- table[, -(1:2)]
  # Its own grid, cut short where the end would take minutes.
  lowest <- if (ncol(X) > nrow(X)) 0.15 else if (ncol(X) > 20) 0.02 else 1e-4
  count <- 1 + round(99 * log(lowest) / log(if (ncol(X) > nrow(X)) 0.01 else 1e-4))
  coefs <- sapply(as.integer(words[-1]), function(seed) {
    set.seed(seed)
    fit <- suppressWarnings(
      glmnet::cv.glmnet(X, y, family = "cox", lambda.min.ratio = lowest, nlambda = count)
    )
    if (fit$index[1] == count) message("glmnet chose the last lambda of its grid.")
    as.vector(coef(fit, s = "lambda.min"))
  })
  writeBin(as.vector(coefs), sub("table$", "coefs", file))
}
