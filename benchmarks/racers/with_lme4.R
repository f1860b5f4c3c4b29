# One multilevel workload in lme4, at its defaults: Rscript with_lme4.R FORMULA FAMILY, beside table.csv.
suppressMessages(library(lme4))
given <- commandArgs(trailingOnly = TRUE)
table <- read.csv("table.csv")
formula <- as.formula(given[1])
fit <- if (given[2] == "gaussian") lmer(formula, table) else glmer(formula, table, family = given[2])
print(summary(fit))
