"""Seeded random models with structure: effects, order, time and space, and the other notations.

As in random_models.py, the unknowns are drawn from their priors and the data from those, by NumPy and SciPy alone.
"""

from functools import partial

import numpy as np
from inference.random_models import Case
from scipy import integrate, special, stats


class _Draft:
    """A model's statements, its data, and the true values of each name by label."""

    def __init__(self, rng):
        self.rng, self.lines, self.data, self.truths, self.tables, self.discrete = rng, [], {}, {}, None, set()

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def say(self, *lines):
        self.lines += lines

    def record(self, name, values, labels=None):
        """The parts of a vector count from 1, unless they have labels."""
        if np.ndim(values) == 0:
            self.truths[name] = {name: values}
        else:
            labels = range(1, len(values) + 1) if labels is None else labels
            self.truths[name] = {f"{name}[{label}]": value for label, value in zip(labels, values, strict=True)}
        return values

    def unknown(self, name, text, law):
        self.say(f"{name} ~ {text}")
        return self.record(name, law.rvs(random_state=self.rng))

    def normal(self, name, sd=1.0, mean=0.0):
        return self.unknown(name, f"Normal({mean}, sd={sd})", stats.norm(mean, sd))

    def uniform(self, name, lower, upper):
        return self.unknown(name, f"Uniform({lower}, {upper})", stats.uniform(lower, upper - lower))

    def log_normal(self, name, median, sd):
        return self.unknown(name, f"LogNormal(log({median}), {sd})", stats.lognorm(sd, scale=median))

    def scale(self, name, size=1.0):
        priors = [
            (f"HalfNormal({size})", stats.halfnorm(scale=size)),
            (f"Exponential(mean={size})", stats.expon(scale=size)),
            (f"Gamma(3, scale={size} / 3)", stats.gamma(3, scale=size / 3)),
            (f"LogNormal(log({size}), 0.5)", stats.lognorm(0.5, scale=size)),
        ]
        return self.unknown(name, *self.pick(*priors))

    def noise(self, size=1.0):
        """The text and the value of an sd, which is known half of the time."""
        return (str(size), size) if self.rng.random() < 0.5 else ("s", self.scale("s", size))

    def predictor(self, rows):
        self.data["x"] = self.rng.normal(size=rows)
        return self.data["x"]

    def grouping(self, name, codes):
        self.data[name] = [f"{name}{code}" for code in codes]
        return [f"{name}{code}" for code in range(max(codes) + 1)]

    def codes(self, groups, rows):
        """Unbalanced, with every group present."""
        return self.rng.permutation(np.r_[np.arange(groups), self.rng.integers(groups, size=rows - groups)])

    def effects(self, name, index, labels, size):
        sd = self.scale(f"sd_{name}", size)
        self.say(f"{name}[{index}] ~ Normal(0, sd_{name})")
        return self.record(name, self.rng.normal(0, sd, len(labels)), labels)

    def observe(self, family, text, value):
        """`y`, given its linear predictor."""
        if family == "normal":
            noise, sd = self.noise()
            self.say(f"y ~ Normal({text}, {noise})")
            self.data["y"] = self.rng.normal(value, sd)
        elif family == "poisson":
            self.say(f"y ~ Poisson(exp({text}))")
            self.data["y"] = self.rng.poisson(np.exp(value))
        else:
            trials = self.pick(1, 1, 10)
            self.say(f"y ~ Binomial({trials}, logistic({text}))")
            self.data["y"] = self.rng.binomial(trials, special.expit(value))


def _crossed(own, rows, size):
    g, h = own.codes(own.pick(3, 6, 15), rows), own.codes(own.pick(2, 5, 10), rows)
    u, v = own.effects("u", "g", own.grouping("g", g), size), own.effects("v", "h", own.grouping("h", h), size)
    return "u[g] + v[h]", u[g] + v[h]


def _nested(own, rows, size):
    within = own.pick(2, 3)
    cell = own.codes(own.pick(3, 5, 8) * within, rows)
    g, h = np.divmod(cell, within)
    outer, inner = own.grouping("g", g), own.grouping("h", h)
    u, v = (
        own.effects("u", "g", outer, size),
        own.effects("v", "g, h", [f"{a},{b}" for a in outer for b in inner], size),
    )
    return "u[g] + v[g, h]", u[g] + v[cell]


def _correlated_pairs(own, count, first, second, correlation):
    z = own.rng.normal(size=(2, count))
    return first * z[0], second * (correlation * z[0] + np.sqrt(1 - correlation**2) * z[1])


def _slopes(own, rows, size):
    """Under an LKJ of order 2, the correlation is 2 Beta(eta, eta) - 1."""
    g, eta = own.codes(own.pick(4, 8, 15), rows), own.pick(1, 2, 4)
    labels, correlation = own.grouping("g", g), own.record("R[1,2]", 2 * own.rng.beta(eta, eta) - 1)
    u, v = _correlated_pairs(own, len(labels), own.scale("sd_1", size), own.scale("sd_2", size / 2), correlation)
    own.say(f"R ~ LKJ(2, eta={eta})", "u[g] ~ MVN(0, sd=[sd_1, sd_2], cor=R)")
    own.record("u", np.r_[u, v], [f"{label},{part}" for part in (1, 2) for label in labels])
    return "u[g][1] + u[g][2] * x", u[g] + v[g] * own.data["x"]


def multilevel(family, designs, own):
    x = own.predictor(rows := own.pick(30, 80, 200))
    fixed = own.normal("a") + own.normal("b", 0.5) * x
    text, varying = own.pick(*designs)(own, rows, 0.5 if family == "poisson" else 1.0)
    own.observe(family, f"a + b * x + {text}", fixed + varying)


def ordinal(own):
    x, count = own.predictor(rows := own.pick(5, 30, 120)), own.pick(2, 3, 4)
    law, noise = own.pick(("OrderedLogistic", own.rng.logistic), ("OrderedProbit", own.rng.normal))
    cuts = own.record("c", np.sort(own.rng.normal(0, 1.5, count)))
    text, value = "b * x", own.normal("b") * x
    if rows > 5 and own.rng.random() < 0.25:
        g = own.codes(6, rows)
        text, value = "b * x + u[g]", value + own.effects("u", "g", own.grouping("g", g), 0.7)[g]
    own.say(f"c ~ Ordered(Normal(0, 1.5)^{count})", f"y ~ {law}({text}, c)")
    own.data["y"] = 1 + np.searchsorted(cuts, value + noise(size=rows))


def multinomial(own):
    rows = own.pick(5, 30, 120)
    if own.rng.random() < 0.4:
        weights = [own.pick(0.5, 1, 4) for _ in range(own.pick(3, 5))]
        counts = own.rng.multinomial(rows, own.record("p", own.rng.dirichlet(weights)))
        own.say(f"p ~ Dirichlet({weights})", f"y ~ Multinomial({rows}, p)", f"y = {counts.tolist()}")
        return
    x, others = own.predictor(rows), range(2, own.pick(3, 4) + 1)
    logits = np.array([0 * x, *(own.normal(f"a{k}") + own.normal(f"b{k}") * x for k in others)])
    own.say(f"y ~ Categorical(softmax([0, {', '.join(f'a{k} + b{k} * x' for k in others)}]))")
    own.data["y"] = 1 + np.argmax(logits + own.rng.gumbel(size=logits.shape), axis=0)


def interval_censoring(own):
    """Each row is inspected at times of its own, and some are watched throughout."""
    rows, family = own.pick(3, 15, 60), own.pick("Exponential", "Exponential", "Weibull", "LogNormal")
    if family == "Exponential":
        law, times = "Exponential(r)", own.rng.exponential(1 / own.scale("r"), rows)
    elif family == "Weibull":
        law, times = "Weibull(k, m)", own.rng.weibull(own.log_normal("k", 1.5, 0.4), rows) * own.scale("m")
    else:
        law, times = "LogNormal(m, s)", own.rng.lognormal(own.normal("m"), own.scale("s", 0.7), rows)
    visits = own.rng.exponential(0.6, (rows, own.pick(1, 4))).cumsum(axis=1)
    ends, passed = np.pad(visits, [(0, 0), (1, 1)], constant_values=np.nan), (visits < times[:, None]).sum(axis=1)
    watched = own.rng.random(rows) < own.pick(0, 0.3)
    for name, step in [("lo", 0), ("hi", 1)]:
        own.data[name] = np.where(watched, times, ends[np.arange(rows), passed + step])
    own.say(f"lo ~ Censored({law}, upper=hi)")


def _formula_response(own, family, value):
    own.say(f"family = {family}")
    if family in ("gaussian", "lognormal"):
        y = own.rng.normal(value, own.scale("sigma"))
        own.data["y"] = y if family == "gaussian" else np.exp(y)
    elif family == "bernoulli":
        own.data["y"] = own.rng.binomial(1, special.expit(value))
    elif family == "poisson":
        own.data["y"] = own.rng.poisson(np.exp(value))
    else:
        shape = own.log_normal("shape", 3, 0.7)
        means = own.rng.gamma(shape, np.exp(value) / shape)
        own.data["y"] = means if family == "gamma" else own.rng.poisson(means)


def formula(own):
    """Every prior is stated, since the defaults follow the data."""
    x = own.predictor(rows := own.pick(8, 30, 100))
    x += own.pick(0, 2)
    terms, value = own.pick("x", "x", "x + f", "x * f"), own.normal("b_Intercept") + own.normal("b_x", 0.4) * x
    if terms != "x":
        second = own.codes(2, rows)
        own.data["f"] = np.array(["A", "B"])[second]
        value += second * (own.normal("b_fB", 0.5) + (own.normal("`b_x:fB`", 0.3) * x if "*" in terms else 0))
    own.say(f"y ~ {terms}")
    _formula_response(
        own, own.pick(*["gaussian"] * 4, "lognormal", "bernoulli", "poisson", "negbinomial", "gamma"), value
    )


def multilevel_formula(own):
    x = own.predictor(rows := own.pick(30, 100))
    g, terms = own.codes(own.pick(4, 10), rows), own.pick("1 | g", "1 | g", "x || g", "x | g")
    value, labels = own.normal("b_Intercept") + own.normal("b_x", 0.4) * x, own.grouping("g", g)
    first, second = own.scale("sd_g_Intercept", 0.6), own.scale("sd_g_x", 0.3) if "x" in terms else 0
    correlation = own.record("cor_g_Intercept_x", own.rng.uniform(-1, 1)) if terms == "x | g" else 0
    u, v = _correlated_pairs(own, len(labels), first, second, correlation)
    own.record("r_g_Intercept", u, labels)
    if second:
        own.record("r_g_x", v, labels)
    own.say(f"y ~ x + ({terms})")
    _formula_response(own, own.pick("gaussian", "gaussian", "bernoulli", "poisson"), value + u[g] + v[g] * x)


def lags(own):
    """The first value is given. Rows that are named by their year are shuffled."""
    steps, index, counts = own.pick(4, 20, 100), own.pick("row", "year"), own.rng.random() < 0.3
    a, b, y = own.normal("a"), own.normal("b", 0.3), [1]
    noise, sd = (None, None) if counts else own.noise()
    for _ in range(steps):
        y.append(own.rng.poisson(np.exp(a + b * np.log1p(y[-1]))) if counts else own.rng.normal(a + b * y[-1], sd))
    before = f"y[{index} - 1]"
    own.say(f"y ~ Poisson(exp(a + b * log(1 + {before})))" if counts else f"y ~ Normal(a + b * {before}, {noise})")
    order = np.arange(steps + 1) if index == "row" else own.rng.permutation(steps + 1)
    own.data = {"y": np.array(y)[order]} | ({} if index == "row" else {"year": 1900 + order})


def latent_series(own):
    steps, family = own.pick(6, 20, 60), own.pick("normal", "normal", "normal", "poisson")
    q, z = own.scale("q", 0.5 if family == "normal" else 0.15), own.rng.normal(size=steps)
    if own.rng.random() < 0.6:
        phi, m = 1, [z[0]]
        own.say("m[1] ~ Normal(0, 1)", "m[t] ~ Normal(m[t - 1], q)")
    else:
        phi = own.uniform("phi", -0.5, 0.95)
        m = [z[0] * q / np.sqrt(1 - phi**2)]
        own.say("m[1] ~ Normal(0, q / sqrt(1 - phi^2))", "m[t] ~ Normal(phi * m[t - 1], q)")
    for shock in z[1:]:
        m.append(phi * m[-1] + q * shock)
    seen = np.flatnonzero(np.r_[True, own.rng.random(steps - 2) >= own.pick(0, 0.3), True])
    own.data["t"] = seen + 1
    own.observe(family, "m[t]", own.record("m", np.array(m))[seen])


def _arma(own, z):
    phi, theta, (noise, sd) = own.uniform("phi", -0.9, 0.9), own.uniform("theta", -0.9, 0.9), own.noise()
    own.say("m[1] = 0", "e[row] = y - m[row]", "m[row] = phi * y[row - 1] + theta * e[row - 1]")
    own.say(f"y ~ Normal(m[row], {noise})")
    means = [0.0]
    for error in sd * z[:-1]:
        means.append(phi * (means[-1] + error) + theta * error)
    own.record("m", means[1:], range(2, len(z) + 1))
    return means + sd * z


def _garch(own, z):
    base, a = own.scale("base"), own.unknown("a", "Beta(1, 2)", stats.beta(1, 2))
    b, variances = own.unknown("b", "Uniform(0, 1 - a)", stats.uniform(0, 1 - a)), [1.0]
    own.say("v[1] = 1", "v[row] = base + a * y[row - 1]^2 + b * v[row - 1]", "y ~ Normal(0, var=v[row])")
    for shock in z[:-1]:
        variances.append(base + (a * shock**2 + b) * variances[-1])
    own.record("v", variances[1:], range(2, len(z) + 1))
    return np.sqrt(variances) * z


def recursion(own):
    own.data["y"] = own.pick(_arma, _garch)(own, own.rng.normal(size=own.pick(8, 30, 100)))


def hidden_markov(own):
    steps, stay = own.pick(5, 20, 60), [0.9, 0.7]
    if own.rng.random() < 0.4:
        stay = [own.unknown(name, "Beta(4, 1.5)", stats.beta(4, 1.5)) for name in "pq"]
        own.say("z[row] ~ Categorical(where(z[row - 1] == 1, [p, 1 - p], [1 - q, q]))")
    else:
        own.say("z[row] ~ Categorical(where(z[row - 1] == 1, [0.9, 0.1], [0.3, 0.7]))")
    z = [own.rng.integers(2)]
    for _ in range(steps - 1):
        z.append(z[-1] if own.rng.random() < stay[z[-1]] else 1 - z[-1])
    own.record("z", np.array(z) + 1)
    own.discrete.add("z")
    own.say("z[1] ~ Categorical([0.5, 0.5])")
    if own.rng.random() < 0.5:
        own.say("m ~ Ordered(Normal(0, 3)^2)", "y ~ Normal(m[z[row]], 1)")
        own.data["y"] = own.rng.normal(own.record("m", np.sort(own.rng.normal(0, 3, 2)))[z])
    else:
        own.say("y ~ Poisson(where(z[row] == 1, 1, 1 + d))")
        own.data["y"] = own.rng.poisson(1 + own.scale("d", 4.0) * np.array(z))


def differential_equation(own):
    times, k = np.sort(own.rng.uniform(0.2, 6, own.pick(4, 12))), own.log_normal("k", 0.5, 0.4)
    form, c = own.pick("growth", "saturation", "compartments"), own.log_normal("c", 3, 0.4)
    text, rate, start = {
        "growth": ("du/dt = k * u * (1 - u / c); u(0) = 0.5", lambda _, u: k * u * (1 - u / c), [0.5]),
        "saturation": ("du/dt = -3 * k * u / (c + u); u(0) = 5", lambda _, u: -3 * k * u / (c + u), [5.0]),
        "compartments": (
            "dw/dt = -c * w; w(0) = 5; du/dt = c * w - k * u; u(0) = 0",
            lambda _, state: [-c * state[0], c * state[0] - k * state[1]],
            [5.0, 0.0],
        ),
    }[form]
    u = integrate.solve_ivp(rate, (0, 6), start, "DOP853", times, rtol=1e-10, atol=1e-12).y[-1]
    noise, sd = own.noise(0.2)
    own.say(text, f"y ~ Normal(u(t), {noise})")
    own.data = {"t": times, "y": own.rng.normal(u, sd)}


_KERNELS = {
    "SquaredExponential": lambda r: np.exp(-(r**2) / 2),
    "Matern32": lambda r: (1 + np.sqrt(3) * r) * np.exp(-np.sqrt(3) * r),
    "Matern52": lambda r: (1 + np.sqrt(5) * r + 5 * r**2 / 3) * np.exp(-np.sqrt(5) * r),
}


def gaussian_process(own):
    x, kernel = np.sort(own.rng.choice(60, own.pick(6, 12, 25), replace=False)), own.pick(*_KERNELS)
    family, length = own.pick("normal", "normal", "normal", "poisson"), own.log_normal("l", 10, 0.5)
    height = own.scale("h", 2.0 if family == "normal" else 0.6)
    covariance = height**2 * _KERNELS[kernel](np.abs(x - x[:, None]) / length)
    own.say(f"f[x] ~ GP(1, {kernel}(h, l))")
    own.data["x"] = x
    own.observe(family, "f[x]", own.record("f", own.rng.multivariate_normal(np.ones(len(x)), covariance), x))


def icar(own):
    """A random tree with further borders. The covariance is the pseudo-inverse of the graph's Laplacian."""
    areas, family = own.pick(5, 12, 30), own.pick("normal", "poisson")
    pairs = {(int(own.rng.integers(area)), area) for area in range(1, areas) for _ in range(own.pick(1, 2))}
    labels, (left, right) = own.grouping("area", range(areas)), np.array(sorted(pairs)).T
    differences = np.eye(areas)[left] - np.eye(areas)[right]
    u = own.scale("q", 0.7) * np.linalg.pinv(differences, 1e-10) @ own.rng.normal(size=len(pairs))
    own.tables = {"borders": {"left": [labels[at] for at in left], "right": [labels[at] for at in right]}}
    own.say("u[area] ~ ICAR(q, borders)")
    own.observe(family, "a + u[area]", own.normal("a", 1.0, 1.0) + own.record("u", u, labels))


def _listed(values):
    return f"({', '.join(map(str, np.asarray(values).tolist()))})"


def _coin(own, n):
    a, b = own.pick(1, 2, 5), own.pick(1, 3)
    y = own.rng.binomial(n, own.record("θ", own.rng.beta(a, b)))
    own.say(own.pick(f"θ ~ Be({a}, {b})", f"p(θ) ∝ θ^{a - 1} (1 - θ)^{b - 1}, 0 < θ < 1", f"θ ~ dbeta({a}, {b})"))
    event = f"y | θ ~ Bin({n}, θ); " + (f"y < {n / 2}" if y < n / 2 else f"y ≥ {n / 2}")
    own.say(own.pick(f"y | θ ~ Bin({n}, θ); y = {y}", f"L(θ) ∝ θ^{y} (1 - θ)^{n - y}", event))


def _counts(own, n):
    shape, rate = own.pick(1, 2, 6), own.pick(0.5, 2)
    x = own.rng.poisson(own.record("λ", own.rng.gamma(shape, 1 / rate)), n)
    own.say(own.pick(f"λ ~ Γ({shape}, {rate})", f"p(λ) ∝ λ^{shape - 1} e^(-{rate}λ) (λ > 0)"))
    summed, listed = f"X_1, ..., X_n ~ Po(λ); n = {n}; Σx = {x.sum()}", f"X = c{_listed(x)}"
    own.say(own.pick(summed, f"X_i ~ iid Po(λ), i = 1, ..., {n}; {listed}"))


def _normal_sample(own, n):
    sd = own.record("σ", own.rng.gamma(3, 1 / 2) ** -0.5)
    y = own.rng.normal(own.record("μ", own.rng.normal(5, 2 * sd)), sd, n)
    own.say(own.pick("1/σ^2 ~ Gamma(3, 2)", "σ^2 ~ IG(3, 2)", "σ^2 ~ Inv-χ²(6, 2 / 3)"), "μ | σ ~ N(5, (2σ)^2)")
    summed = f"n = {n}; ȳ = {y.mean()}; s² = {y.var(ddof=1)}"
    own.say(own.pick(f"y_i ~ N(μ, σ²); y = {_listed(y)}", f"Y_1, ..., Y_n ~ N(μ, σ^2); {summed}"))


def _typeset_mean(own, n):
    mean = own.rng.normal(own.record("μ", own.rng.normal(0, 3)), 2 / np.sqrt(n))
    own.say(r"\mu \sim \mathcal{N}(0, 3^2)", rf"\bar{{x}} \sim N(\mu, \frac{{2^2}}{{{n}}})", rf"\bar{{x}} = {mean}")


def _schools(own, n):
    errors = own.rng.integers(2, 9, min(n, 8))
    theta = own.record("θ", own.rng.normal(own.record("μ", own.rng.normal(0, 5)), 3, len(errors)))
    own.say("μ ~ N(0, 5^2)", "θ_j ~ N(μ, 3^2)", "y_j ~ N(θ_j, σ_j^2)")
    own.say(f"y = {_listed(own.rng.normal(theta, errors))}", f"σ = {_listed(errors)}")


def blackboard(own):
    own.pick(_coin, _counts, _normal_sample, _typeset_mean, _schools)(own, own.pick(3, 10, 40))


def _pumps(own, n):
    rate, t = own.record("b", own.rng.gamma(4, 1 / 2)), own.rng.uniform(1, 10, n)
    own.data = {"t": t, "y": own.rng.poisson(t * own.record("r", own.rng.gamma(2, 1 / rate, n)))}
    return "b ~ dgamma(4, 2)", "r[i] ~ dgamma(2, b); m[i] <- r[i] * t[i]; y[i] ~ dpois(m[i])"


def _line(own, n):
    a, b, x = own.record("a", own.rng.normal(0, 2)), own.record("b", own.rng.normal(1, 0.5)), own.predictor(n)
    own.data["y"] = own.rng.normal(a + b * x, own.record("tau", own.rng.gamma(3, 1 / 2)) ** -0.5)
    priors = "a ~ dnorm(0, 0.25); b ~ dnorm(1, 4); tau ~ dgamma(3, 2)"
    return priors, "m[i] <- a + b * x[i]; y[i] ~ dnorm(m[i], tau)"


def _doses(own, n):
    a, b, x = own.record("a", own.rng.logistic(0, 0.5)), own.record("b", own.rng.uniform(0, 2)), own.predictor(n)
    link, inverse = own.pick(("logit", special.expit), ("probit", special.ndtr), ("cloglog", stats.gumbel_l.cdf))
    own.data["y"] = own.rng.binomial(8, inverse(a + b * x))
    return "a ~ dlogis(0, 2); b ~ dunif(0, 2)", f"{link}(p[i]) <- a + b * x[i]; y[i] ~ dbin(p[i], 8)"


def _lifetimes(own, n):
    """The survival function of dweib(2, r) is exp(-r t²)."""
    times = np.sqrt(own.rng.exponential(1 / own.record("r", own.rng.gamma(3, 1 / 2)), n))
    own.data = {"t": np.where(times > 1, np.nan, times), "seen": 1.0 * (times > 1)}
    return "r ~ dgamma(3, 2)", "t[i] ~ dweib(2, r) C(seen[i], )"


def _meta_analysis(own, n):
    mu, sd = own.record("mu", own.rng.normal(0, 2)), own.record("sd", own.rng.uniform(0, 3))
    errors = own.rng.uniform(0.5, 2, n)
    own.data = {"y": own.rng.normal(own.record("theta", own.rng.normal(mu, sd, n)), errors), "w": errors**-2}
    priors = "mu ~ dnorm(0, 0.25); sd ~ dunif(0, 3); tau <- pow(sd, -2)"
    return priors, "theta[i] ~ dnorm(mu, tau); y[i] ~ dnorm(theta[i], w[i])"


def bugs(own):
    priors, body = own.pick(_pumps, _line, _doses, _lifetimes, _meta_analysis)(own, n := own.pick(3, 10, 30))
    own.say(f"model {{ {priors}; for (i in 1:N) {{ {body} }} }}")
    own.data["N"] = n


KINDS = {
    "crossed": partial(multilevel, "normal", [_crossed]),
    "nested": partial(multilevel, "normal", [_nested]),
    "correlated_slopes": partial(multilevel, "normal", [_slopes]),
    "logistic_multilevel": partial(multilevel, "logistic", [_crossed, _nested, _slopes]),
    "poisson_multilevel": partial(multilevel, "poisson", [_crossed, _nested, _slopes]),
} | {
    make.__name__: make
    for make in [
        *(ordinal, multinomial, interval_censoring, formula, multilevel_formula, lags, latent_series, recursion),
        *(hidden_markov, differential_equation, gaussian_process, icar, blackboard, bugs),
    ]
}


def structured_case(kind, seed):
    """A name is picked at random, and then one of its labels, so that scales are looked at as often as effects."""
    own = _Draft(np.random.default_rng([seed, *kind.encode()]))
    KINDS[kind](own)
    name = own.pick(*own.truths)
    label, truth = own.pick(*own.truths[name].items())
    model, discrete = "; ".join(own.lines), name in own.discrete
    return Case(model, own.data or None, label.strip("`"), float(truth), tables=own.tables, discrete=discrete)
