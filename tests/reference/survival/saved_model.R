# Writes saved_model.csv: simulated patients at two labs, with survfit's risks for the new lab's.
library(survival)
set.seed(11)
n <- 900
d <- data.frame(lab = rep(c("home", "new"), c(700, 200)), x = round(rnorm(n, 5), 3),
                z = round(rnorm(n), 3), stage = sample(c("I", "II", "III"), n, TRUE))
score <- 0.7 * (d$x - 5) + 0.5 * (d$stage == "III") + 0.6 * (d$lab == "new")
times <- cbind(runif(n, 1, 10), 9 * (rexp(n) / exp(score))^(1 / 1.4), 12 * rexp(n) / exp(0.8 * d$z))
d$time <- round(apply(times, 1, min), 2)
d$status <- apply(times, 1, which.min) - 1
home <- d[d$lab == "home", ]
new <- d[d$lab == "new", ]
one <- coxph(Surv(time, status == 1) ~ x + z + stage, home)
# With Efron's ties, survival 3.8-12's multi-state hazards disagree with its single-cause ones.
both <- coxph(Surv(time, factor(status)) ~ x + z + stage, home, id = 1:700, ties = "breslow")
for (h in c(2, 3.3, 4, 7)) {
  d[d$lab == "new", paste0("cox_", h)] <- 1 - c(summary(survfit(one, new), times = h)$surv)
  d[d$lab == "new", paste0("competing_", h)] <- summary(survfit(both, new), times = h)$pstate[1, , 2]
}
new$score <- log(-log(1 - d$cox_4[d$lab == "new"]))
censoring <- survfit(Surv(time - 1e-4 * (status == 1), status != 1) ~ 1, new)
weight <- (new$status == 1 | new$time >= 4) /
  stepfun(censoring$time, c(1, censoring$surv))(pmin(new$time, 4) - 1e-6)
local <- glm(status == 1 & time <= 4 ~ score, quasibinomial("cloglog"), new, weight, epsilon = 1e-14)
new$scaled <- coef(local)[[2]] * new$score
observed <- 1 - summary(survfit(Surv(time, status == 1) ~ 1, new), times = 4)$surv
for (name in c("score", "scaled")) {
  risk <- function(shift) 1 - exp(-exp(new[[name]] + shift))
  shift <- uniroot(function(shift) mean(risk(shift)) - observed, c(-5, 5), tol = 1e-12)$root
  d[d$lab == "new", paste0("updated_", name)] <- risk(shift)
}
d[-(1:6)] <- round(d[-(1:6)], 8)
write.csv(d, "saved_model.csv", row.names = FALSE, quote = FALSE, na = "")
