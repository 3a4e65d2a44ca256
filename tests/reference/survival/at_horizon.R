# Measures at time 5, for at_horizon.csv. Run from this folder. It also draws leaving_risks.csv,
# in which censoring depends on the risk.
library(survival)
library(prodlim)
library(riskRegression)

set.seed(1)
x <- rnorm(600)
times <- cbind(rexp(600, 0.15 * exp(0.7 * x)), rexp(600, 0.1 * exp(0.9 * x)))
leaving <- data.frame(
  site = "A", time = round(pmin(times[, 1], times[, 2]), 6),
  event = as.integer(times[, 2] < times[, 1]), risk = round(1 - exp(-0.45 * exp(0.8 * x)), 8)
)
write.csv(leaving, "leaving_risks.csv", row.names = FALSE)

measures <- function(d, cox) {
  d$x <- log(-log(1 - d$risk))
  # riskRegression counts as controls only the rows that are followed beyond the horizon.
  d$time[d$time == 5 & d$event == 0] <- 5.000001
  case <- as.integer(d$event == 1 & d$time <= 5)
  known <- d$event > 0 | d$time > 5
  scored <- d
  if (cox) {  # Only censoring before the horizon is modelled.
    scored$event[d$time > 5] <- 1
    model <- coxph(Surv(time, event == 0) ~ x, scored)
    base <- basehaz(model, centered = FALSE)
    hazard <- stepfun(base$time, c(0, base$hazard))
    chance <- function(time, x) exp(-hazard(time) * exp(coef(model) * x))
    weight <- known / chance(d$time, d$x)
    observed <- weighted.mean(case, weight)
    pairs <- outer(which(case == 1), seq_along(case), function(i, j) {
      (d$time[j] > d$time[i]) * weight[i] / chance(d$time[i], d$x[j])
    })
    uno <- weighted.mean(outer(d$risk[case == 1], d$risk, ">"), pairs)
  } else {
    curve <- prodlim(Hist(time, event > 0) ~ 1, d, reverse = TRUE)
    weight <- known / stepfun(curve$time, c(1, curve$surv))(pmin(d$time, 5) - 1e-9)
    observed <- summary(survfit(Surv(time, factor(event, 0:2)) ~ 1, d), times = 5)$pstate[, 2]
    uno <- NA
  }
  score <- Score(
    list(d$risk), if (cox) Hist(time, event) ~ x else Hist(time, event) ~ 1, scored, times = 5,
    cause = 1, cens.model = if (cox) "cox" else "km", null.model = FALSE
  )
  line <- glm(case ~ d$x, quasibinomial("cloglog"), weights = weight, epsilon = 1e-14, maxit = 100)
  gap <- function(shift) mean(1 - exp(-exp(d$x + shift))) - observed
  data.frame(
    site = d$site[1], auc = score$AUC$score$AUC, auc_se = score$AUC$score$se,
    brier = score$Brier$score$Brier, brier_se = score$Brier$score$se, mean_weight = mean(weight),
    observed = observed, uno_c = uno, intercept = uniroot(gap, c(-5, 5), tol = 1e-12)$root,
    slope = coef(line)[[2]]
  )
}

rows <- list()
for (kind in c("survival", "competing", "leaving")) {
  all <- read.csv(paste0(kind, "_risks.csv"))
  for (d in split(all, all$site)) {
    if (max(d$time) > 5) rows[[length(rows) + 1]] <- cbind(kind, measures(d, kind == "leaving"))
  }
}
write.csv(do.call(rbind, rows), "at_horizon.csv", row.names = FALSE)
