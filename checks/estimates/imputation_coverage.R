# For imputation_coverage.py: replaces the tables with mice's estimates and half-intervals.
suppressMessages({library(mice); library(survival)})
given <- commandArgs(TRUE)
tables <- read.csv(given[1])
set.seed(1)
pooled <- sapply(split(tables, tables$table), function(d) {
  timed <- any(d$time > 0)
  kept <- d[c("x1", "x2", "x3", "y")]
  if (length(unique(na.omit(d$x1))) == 2) kept$x1 <- factor(d$x1)
  if (timed) kept$hazard <- nelsonaalen(d, time, y)
  made <- mice(kept, m = as.integer(given[2]), maxit = if (anyNA(d$x3)) 5 else 1, printFlag = FALSE)
  time <- d$time
  fits <- lapply(complete(made, "all"), function(rows) {
    if (timed) coxph(Surv(time, y) ~ x1 + x2 + x3, rows) else glm(y ~ x1 + x2 + x3, binomial, rows)
  })
  found <- tail(summary(pool(fits)), 3)
  c(found$estimate, qt(0.975, found$df) * found$std.error)
})
write(pooled, given[1], ncolumns = 6)
