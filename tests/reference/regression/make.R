# Simulated patients, and what R makes of them. Run in this folder.
suppressMessages({library(rms); library(survival); library(mice); library(jsonlite)})
set.seed(1)
n <- 400
d <- data.frame(
  age = round(rnorm(n, 60, 10), 1), crp = signif(rlnorm(n, 1), 3), tmb = round(rexp(n, 1 / 30), 1),
  sex = sample(c("female", "male"), n, TRUE), stage = sample(c("I", "II", "III"), n, TRUE),
  patient = sample(200, n, TRUE), site = sample(c("a", "b", "c"), n, TRUE))
d$crp <- signif(d$crp * exp((d$age - 60) / 15), 3)
score <- with(d, ((age - 60) / 14)^2 + 0.4 * log(crp) + 0.02 * pmin(tmb, 50) + (stage == "III") +
  0.04 * (age - 60) * (sex == "male") + rnorm(200, 0, 0.7)[patient] - 2)
d$y <- rbinom(n, 1, plogis(score))
event <- rexp(n, exp(score) / 5); end <- runif(n, 1, 10)
d$time <- ceiling(4 * pmin(event, end)) / 4; d$status <- as.integer(event < end)
d$gap <- as.integer(runif(n) < plogis(-0.9 + (d$age - 60) / 12 + d$y))
write.csv(d, "patients.csv", row.names = FALSE, quote = FALSE)

table_of <- function(fit) list(coefficient = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))))
tests_of <- function(fit) {
  a <- anova(fit)
  list(term = rownames(a), statistic = unname(a[, 1]), df = unname(a[, 2]), p = unname(a[, 3]))
}
exact <- glm.control(1e-12)
plain <- y ~ age + crp + tmb + sex + stage
timed <- Surv(time, status) ~ age + crp + tmb + sex + stage
d$cap <- pmin(d$tmb, 50)
logistic <- glm(plain, binomial, d, control = exact)
curved <- lrm(y ~ rcs(age, 4) * sex + log(crp) + cap + stage, d, x = TRUE, y = TRUE, eps = 1e-10)
curved_cox <- cph(Surv(time, status) ~ rcs(age, 4) * sex + log(crp) + cap + stage, d, eps = 1e-10)
cox <- coxph(timed, d)
out <- list(
  logistic = c(table_of(logistic), list(p = unname(coef(summary(logistic))[, 4]))),
  cox = c(table_of(cox), list(p = unname(coef(summary(cox))[, 5]))),
  clustered_logistic = table_of(robcov(lrm(plain, d, x = TRUE, y = TRUE, eps = 1e-10), d$patient)),
  clustered_cox = table_of(coxph(timed, d, cluster = patient)),
  site_logistic = table_of(clogit(update(plain, ~ . + strata(site)), d)),
  site_cox = table_of(coxph(update(timed, ~ . + strata(site)), d)),
  curved_logistic = c(table_of(curved), list(tests = tests_of(curved))),
  curved_cox = c(table_of(curved_cox), list(tests = tests_of(curved_cox))))
against <- function(one, other) {
  at <- list(crp = 1, cap = 1, stage = "I")
  contrast(curved, c(at, one), c(at, other))[c("Contrast", "Lower", "Upper")]
}
typical <- list(age = median(d$age), sex = "female")
quartiles <- unname(signif(quantile(d$age, c(0.25, 0.75)), 3))
out$curve <- against(list(age = 50, sex = "male"), typical)
out$male <- against(replace(typical, "sex", "male"), typical)
out$older <- against(replace(typical, "age", quartiles[2]), replace(typical, "age", quartiles[1]))

samples <- list(d$age, d$age[1:60], pmax(d$crp, 1.5), pmin(pmax(d$age, 50), 70), d$patient %% 6, round(d$age / 5))
out$knots <- lapply(samples, function(x) list(x = x, knots = lapply(3:5, function(k)
  suppressWarnings(Hmisc::rcspline.eval(x, nk = k, knots.only = TRUE)))))

gaps <- transform(d, crp = ifelse(gap == 1, NA, log(crp)), sex = factor(sex), stage = factor(stage))
gaps <- gaps[c("age", "crp", "tmb", "sex", "stage", "y")]
pooled <- function(m) {
  made <- mice(gaps, m = m, maxit = 1, printFlag = FALSE)
  fits <- with(made, glm(y ~ age + crp + tmb + sex + stage, binomial, control = glm.control(1e-12)))
  s <- summary(pool(fits))
  list(made = made, fits = fits,
    table = list(coefficient = s$estimate, se = s$std.error, freedom = s$df, p = s$p.value))
}
few <- pooled(5)
without <- with(few$made, glm(y ~ age + tmb + sex, binomial))
joint <- mitml::testModels(few$fits$analyses, without$analyses, method = "D1")$test
out$rubin <- c(few$table, list(imputed = unname(t(few$made$imp$crp)), joint = unname(joint[1, 1:4])))
out$mice <- pooled(200)$table

d$ward <- d$age %/% 2
small <- clogit(update(plain, ~ . + strata(patient)), d)
out$small_sites <- c(table_of(small), list(log_likelihood = small$loglik[2]))
mixed <- lme4::glmer(y ~ 1 + offset(age / 10 - 6) + (1 | ward), d, binomial)
out$random_intercepts <- coef(mixed)$ward[, 1]
ratio_of <- function(full) {
  statistic <- 2 * as.numeric(logLik(full) - logLik(update(full, . ~ . - crp - stage)))
  list(statistic = statistic, p = pchisq(statistic, 3, lower.tail = FALSE))
}
null <- coef(coxph(Surv(time, status) ~ age + tmb + sex + strata(site), d))
held <- coxph(Surv(time, status) ~ age + tmb + sex + crp + stage + strata(site), d, init = c(null, 0, 0, 0), iter.max = 0)
pulls <- residuals(held, "dfbeta")[, 4:6]
seen <- ave(d$patient, d$site, FUN = function(ids) length(unique(ids)))
middle <- crossprod(rowsum(pulls * sqrt(seen / (seen - 1)), d$patient))
out$added <- list(
  logistic = ratio_of(glm(y ~ age + tmb + sex + crp + stage, binomial, d)),
  site_logistic = ratio_of(coxph(Surv(rep(1, n), y) ~ age + tmb + sex + crp + stage + strata(site), d, method = "exact")),
  site_cox = ratio_of(coxph(Surv(time, status) ~ age + tmb + sex + crp + stage + strata(site), d)),
  robust_cox = list(statistic = drop(colSums(pulls) %*% solve(middle, colSums(pulls)))))
write_json(out, "fits.json", digits = 10, auto_unbox = TRUE)
