"""What a user of JAGS types from memory is answered, or refused with what to write."""

import re

import pytest

import priorly

DATA = {"y": [1, 0, 1], "k": 3, "N": 3}
PRIOR = "p ~ dbeta(1, 1)\n"


@pytest.mark.parametrize(
    "text",
    [
        "model { p ~ dbeta(1, 1); for (i in 1:length(y)) { y[i] ~ dbern(p) } }",
        "model { for (i in 1:n) { q[i] <- p; y[i] ~ dbern(q[i]) } n <- length(y[]); p ~ dbeta(1, 1) }",
        "data { n <- length(y) } model { p ~ dbeta(1, 1); for (i in 1:n) { y[i] ~ dbern(p) } }",
        "Model { p ~ dbeta(1, 1); for (i in 1:N) { y[i] ~ dbern(p) } }",
    ],
)
def test_usual_spellings(text):
    assert priorly.fit(text, DATA)["p"].mean == pytest.approx(3 / 5)


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("k ~ dbin(10, p)", "reads dbin(10, p) as Binomial(p=10, n=p)"),
        ("k ~ dbinom(size=10, prob=p)", "by position"),
        ("k ~ dt(p, 1)", "dt(a, b, c) is StudentT(location=a"),
        ("k ~ dcauchy(p, 1)", "Write dt("),
        ("k <- dbin(p, 10)", "write ~ in place of <-"),
        ("k ~ p + 1", "Right of ~ stands one distribution"),
        ("k ~ dnorm(p, 1) + 1", "Right of ~ stands one distribution"),
        ("log(k) ~ dnorm(p, 1)", "Left of ~ stands one node"),
        ("k ~ dnorm(2p, 1)", "Write *"),
        ("k ~ dnorm(p, 1", "a ) may be missing"),
        ("k ~ dnorm(p, 1) T(0)", "Bounds read"),
        ("k ~ dnorm(p, 1) T[0, ]", "Bounds read"),
        ("k ~ dnorm(p, 1) T(0, Inf)", "Leave an open bound empty"),
        ("// the data", "begins with #"),
        ("if (p > 0.5) { q <- 1 }", "ifelse"),
        ("y ~ dbern(p)", "for (i in 1:N) { y[i] ~"),
        ("y[i] ~ dbern(p)", "If it counts a loop"),
        ("for (i in 0:2) { y[i] ~ dbern(p) }", "counts from 1"),
        ("for (i in 1:n) { y[i] ~ dbern(p) }", "Did you mean N?"),
    ],
)
def test_a_slip_is_named(body, advice):
    with pytest.raises(priorly.PriorlyError, match=re.escape(advice)):
        priorly.fit(f"model {{ {PRIOR}{body} }}", DATA)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (PRIOR + "for (i in 1:3) { y[i] ~ dbern(p) }", "looks like BUGS"),
        ('text <- "model {\n' + PRIOR + '}"', "looks like BUGS"),
        ("m <- function() {\n" + PRIOR + "}", "looks like BUGS"),
        ("tau ~ dgamma(2, 2); y ~ dnorm(0, tau); y = 1", "looks like a precision"),
        ("s ~ dunif(0, 9); tau <- 1 / (s * s); y ~ dnorm(0, tau); y = 1", "looks like a precision"),
    ],
)
def test_bugs_without_its_block_is_not_read_as_something_else(text, advice):
    with pytest.raises(priorly.PriorlyError, match=advice):
        priorly.fit(text)


@pytest.mark.parametrize(
    ("body", "note"),
    [
        ("for (i in 1:2) { y[i] ~ dbern(p) }", "y has 3 values, but the relations end at y[2]"),
        ("heads ~ dbin(p, N)", "this is the prior. The model does not use k, y"),
    ],
)
def test_data_that_go_unobserved_are_named(body, note):
    assert note in " ".join(priorly.fit(f"model {{ {PRIOR}{body} }}", DATA).summary().split())
