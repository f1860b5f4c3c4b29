"""Seeded random models of kinds that defeat a local search or a Normal approximation, each with its true posterior.

Every posterior is proper. Which moments exist is worked out from the powers of the tails, beside each model.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from inference.brute_force import Known, Normals, Panels, Reference, brute_force, outwards, upwards
from inference.dense_grid import even, gauss_panels
from scipy import special, stats


class HardCase(NamedTuple):
    model: str
    data: dict | None
    reference: Callable[[], Reference]


class Prior(NamedTuple):
    text: str
    log: Callable
    power: float = np.inf
    """Far out, the density falls as x^-power."""

    @property
    def proper(self):
        return self.power > 1


FLAT, HALF_FLAT = Prior("Flat()", np.zeros_like, 0), Prior("HalfFlat()", np.zeros_like, 0)
LOG_FLAT = Prior("LogFlat()", lambda s: -np.log(s), 1)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def units(rng):
    """A unit of measurement, and an origin."""
    unit = 10.0 ** pick(rng, 0, 0, int(rng.integers(-6, 7)))
    return unit, unit * pick(rng, 0, 0, 50, -2000)


def student_text(df, location, scale):
    if df == np.inf:
        return f"Normal({location}, sd={scale})"
    return f"Cauchy({location}, scale={scale})" if df == 1 else f"StudentT({df}, {location}, scale={scale})"


def log_student(df, residual, scale):
    """Written out, since SciPy's takes several times as long on a grid."""
    squares = (residual / scale) ** 2
    if np.all(df == np.inf):
        return -squares / 2 - np.log(scale * np.sqrt(2 * np.pi))
    return -(df + 1) / 2 * np.log1p(squares / df) - (np.log(scale * np.sqrt(df)) + special.betaln(df / 2, 0.5))


def student(df, centre, scale):
    return Prior(student_text(df, centre, scale), lambda x: log_student(df, x - centre, scale), df + 1)


def location_prior(rng, centre, scale):
    return pick(rng, FLAT, *(student(df, centre, scale) for df in (1, 3, np.inf)))


def scale_prior(rng, scale):
    return pick(
        rng,
        Prior(f"HalfCauchy({scale})", partial(stats.halfcauchy.logpdf, scale=scale), 2),
        Prior(f"HalfNormal({scale})", partial(stats.halfnorm.logpdf, scale=scale)),
        Prior(f"Exponential(mean={scale})", partial(stats.expon.logpdf, scale=scale)),
        Prior(f"Gamma(2, {2 / scale})", partial(stats.gamma.logpdf, a=2, scale=scale / 2)),
    )


def absent_moments(power, mean):
    """Of a density that falls as x^-power. `mean` is what the mean is if it is not finite."""
    return (mean if power <= 2 else None, np.inf if power <= 3 else None)


def labels(groups):
    return [f"g{group}" for group in groups]


def groups_text(rng, df):
    """The law of the groups, centred or not."""
    centred = f"theta[g] ~ {student_text(df, 'mu', 'tau')}"
    return pick(rng, centred, centred, f"z[g] ~ {student_text(df, 0, 1)}; theta[g] = mu + tau * z[g]")


def heavy_tailed_groups(rng):
    """A robust meta-analysis with outlying studies. A Student t is a Normal whose variance v is inverse Gamma."""
    (unit, origin), count, df = units(rng), pick(rng, 6, 10, 25), pick(rng, 1, 2, 3, 4, 7)
    se = unit * rng.uniform(0.5, 2, count)
    y = origin + rng.normal(0, np.hypot(se, unit * pick(rng, 0.1, 0.5, 2)))
    outliers = pick(rng, 1, 1, 2)
    y[:outliers] = origin + se[:outliers] * rng.choice([-1, 1], outliers) * pick(rng, 4, 5, 6, 8, 30)
    mu_prior, tau_prior = location_prior(rng, origin, 5 * unit), scale_prior(rng, unit * pick(rng, 0.3, 1, 5))

    def tables(mu, tau, order):
        """The variances, their probabilities given each tau, and each study's density given each mu and variance."""
        step = 3 / order
        v = unit**2 * np.exp(np.arange(-30, 24, step))
        mixing = stats.invgamma.pdf(v[:, None], df / 2, scale=df * tau**2 / 2) * v[:, None] * step
        # The first variance is as good as 0, and takes the probability of all that are smaller.
        mixing[0] += np.where(tau[0] < unit / 1000, 1 - mixing.sum(axis=0), 0).clip(0)
        return v, mixing, (np.exp(log_student(np.inf, y[at] - mu, np.sqrt(se[at] ** 2 + v))) for at in range(count))

    def log_joint(mu, tau, order):
        _, mixing, studies = tables(mu, tau, order)
        return mu_prior.log(mu) + tau_prior.log(tau) + sum(np.log(own @ mixing) for own in studies)

    def given(weights, mu, tau, order):
        (v, mixing, studies), laws = tables(mu, tau, order), {}
        for at, own in zip(range(3), studies, strict=False):
            share = v / (v + se[at] ** 2)
            joint = own * ((weights / (own @ mixing).clip(1e-300)) @ mixing.T)
            laws[f"theta[g{at}]"] = Normals(joint, mu + share * (y[at] - mu), share * se[at] ** 2)
        return laws

    axes = {"mu": outwards(np.median(y), unit, 5e3 * unit), "tau": upwards(unit / 100, 5e3 * unit)}
    model = f"mu ~ {mu_prior.text}; tau ~ {tau_prior.text}; {groups_text(rng, df)}; y ~ Normal(theta[g], sd=se)"
    reference = partial(brute_force, log_joint, axes, proper=mu_prior.proper, given=given)
    return HardCase(model, {"g": labels(range(count)), "y": y, "se": se}, reference)


def normal_groups(rng, unit, mu_centre, law, data, log_likelihood, theta_edges):
    """Normal groups under any likelihood, which gives one row for each group at the values that it is handed.

    The bounds on tau let one set of panels integrate every group, whatever mu and tau are.
    """
    mu_prior, least, most = student(np.inf, mu_centre, 2 * unit), unit / 2, unit * pick(rng, 1, 2.5)

    def tables(mu, tau, order):
        theta, widths = gauss_panels(theta_edges, order)
        logs = log_likelihood(theta)
        kernel = np.exp(log_student(np.inf, theta - mu[..., None], tau[..., None]))
        return kernel, np.exp(logs - logs.max(axis=1, keepdims=True)) * widths, logs.max(axis=1).sum()

    def log_joint(mu, tau, order):
        kernel, groups, constant = tables(mu, tau, order)
        return mu_prior.log(mu) - np.log(most - least) + np.log(kernel @ groups.T).sum(axis=-1) + constant

    def given(weights, mu, tau, order):
        kernel, groups, _ = tables(mu, tau, order)
        return {
            f"theta[g{at}]": Panels(theta_edges, own * np.tensordot(weights / (kernel @ own).clip(1e-300), kernel))
            for at, own in enumerate(groups[:3])
        }

    axes = {"mu": np.union1d(mu_centre + unit * even(-16, 16, 8), [-np.inf, np.inf]), "tau": even(least, most, 2)}
    model = f"mu ~ {mu_prior.text}; tau ~ Uniform({least}, {most}); {groups_text(rng, np.inf)}; y ~ {law}"
    return HardCase(model, data, partial(brute_force, log_joint, axes, given=given))


def outlying_rows(rng):
    """Heavy-tailed noise within Normal groups: rows that disagree give their group several modes."""
    (unit, origin), count, rows, df = units(rng), pick(rng, 5, 8, 20), pick(rng, 1, 2, 2, 4), pick(rng, 1, 2, 4)
    scale = unit * pick(rng, 0.05, 0.2, 0.5)
    y = origin + unit * rng.normal(size=(count, 1)) + scale * rng.normal(size=(count, rows))
    y[:2, : (rows + 1) // 2] += unit * rng.uniform(2, 7, (2, 1)) * rng.choice([-1, 1], (2, 1))
    central = np.arange(y.min() - unit, y.max() + unit, 2 * scale)
    edges = np.union1d(origin + unit * even(-30, 30, 40), central)

    def log_likelihood(theta):
        return log_student(df, y[..., None] - theta, scale).sum(axis=1)

    data = {"g": labels(np.repeat(range(count), rows)), "y": y.ravel()}
    return normal_groups(rng, unit, origin, student_text(df, "theta[g]", scale), data, log_likelihood, edges)


def signs_in_groups(rng):
    """Only the size of each group's value is measured, so each has two modes."""
    (unit, _), count, noise = units(rng), pick(rng, 3, 6, 15), pick(rng, 0.1, 0.3)
    text, power = pick(rng, ("abs(theta[g])", 1), ("theta[g]^2", 2), ("theta[g] * theta[g]", 2))
    y = unit**power * rng.normal(np.abs(rng.normal(pick(rng, 0, 1, 2), 1, count).clip(-4, 4)) ** power, noise)

    def log_likelihood(theta):
        return log_student(np.inf, y[:, None] - np.abs(theta) ** power, noise * unit**power)

    law, data = student_text(np.inf, text, noise * unit**power), {"g": labels(range(count)), "y": y}
    edges = unit * even(-6, 6, 2 * round(6 * power**2 / noise / 4))
    return normal_groups(rng, unit, unit * pick(rng, 0.1, 0.5, 2), law, data, log_likelihood, edges)


def extreme_groups(rng):
    """Counts in groups, of which some are all failures or all successes."""
    count, trials = pick(rng, 5, 12, 40), pick(rng, 1, 5, 40)
    y = rng.binomial(trials, special.expit(rng.normal(pick(rng, -3, 0), 1.5, count)))
    y[:2] = 0, pick(rng, 0, trials)

    def log_likelihood(theta):
        successes, failures = y[:, None], trials - y[:, None]
        ways = np.log(special.comb(trials, successes))
        return ways + successes * special.log_expit(theta) + failures * special.log_expit(-theta)

    law, data = f"Binomial({trials}, logistic(theta[g]))", {"g": labels(range(count)), "y": y}
    return normal_groups(rng, 1.0, 0.0, law, data, log_likelihood, even(-30, 30, 60, even(-4, 4, 16)))


def spectral_line(rng):
    """A narrow line of unknown place and strength, in a spectrum that also has a broad hump."""
    (unit, origin), rows, sd = units(rng), pick(rng, 100, 300, 600), pick(rng, 1.0, 1.0, 0.02)
    x, width = origin + unit * np.linspace(0, 100, rows), unit * 100 / rows * pick(rng, 0.7, 1.5)
    text, shape = pick(
        rng,
        (f"exp(-(x - m)^2 / (2 * {width}^2))", lambda z: np.exp(-(z**2) / 2)),
        (f"exp(-0.5 * ((m - x) / {width})^2)", lambda z: np.exp(-(z**2) / 2)),
        (f"1 / (1 + ((x - m) / {width})^2)", lambda z: 1 / (1 + z**2)),
    )
    line, hump = origin + unit * rng.uniform(5, 95, 2)
    signal = pick(rng, 3, 5, 9) * shape((x - line) / width) + pick(rng, 0, 1, 2) * shape((x - hump) / (6 * unit))
    y, prior = sd * rng.normal(signal), pick(rng, student(np.inf, 0, 5 * sd), scale_prior(rng, 5 * sd))

    def log_joint(m, a, order):
        profile = shape((x - m) / width)
        gain = a * (profile @ y)[:, None] - a**2 / 2 * (profile**2).sum(axis=1, keepdims=True)
        return prior.log(a) - np.log(100 * unit) + log_student(np.inf, y, sd).sum() + gain / sd**2

    strengths = outwards(0, 2 * sd, 100 * sd)
    axes = {"m": even(x[0], x[-1], rows // 2), "a": strengths[(strengths >= 0) | prior.text.startswith("Normal")]}
    model = f"m ~ Uniform({x[0]}, {x[-1]}); a ~ {prior.text}; y ~ Normal(a * ({text}), sd={sd})"
    return HardCase(model, {"x": x, "y": y}, partial(brute_force, log_joint, axes))


def location_and_scale(y, df, m_prior, s_prior, centres, width, reach, absent=None):
    def log_joint(m, s, order):
        return m_prior.log(m) + s_prior.log(s) + sum(log_student(df, own - m, s) for own in y)

    axes = {"m": outwards(centres, width, reach), "s": upwards(width / 10, reach)}
    reference = partial(brute_force, log_joint, axes, proper=m_prior.proper and s_prior.proper, absent=absent)
    return HardCase(f"m ~ {m_prior.text}; s ~ {s_prior.text}; y ~ {student_text(df, 'm', 's')}", {"y": y}, reference)


def tight_cluster(rng):
    """About half of the rows nearly agree, which gives a narrow mode at a small scale beside a broad one."""
    (unit, origin), df, loose, width = units(rng), pick(rng, 1, 1, 2), pick(rng, 3, 5), pick(rng, 1e-2, 1e-3, 1e-5)
    centre = origin + unit * rng.uniform(-6, 6)
    tight = rng.normal(centre, unit * width, df * loose + pick(rng, 0, 1, 2))
    y = rng.permutation([*tight, *rng.normal(origin, 2 * unit, loose)])
    priors = location_prior(rng, origin, 10 * unit), pick(rng, LOG_FLAT, scale_prior(rng, 2 * unit))
    return location_and_scale(y, df, *priors, centre, unit * width, 1e4 * unit)


def spike_and_slab(rng):
    """A narrow spike in the prior, some way from the data, on a heavy-tailed slab."""
    (unit, origin), rows, weight = units(rng), pick(rng, 6, 15), pick(rng, 0.5, 0.9)
    width = unit * pick(rng, 1e-2, 1e-4)
    spike, slab = student(np.inf, origin, width), student(pick(rng, 1, 3), origin, unit * pick(rng, 1, 10))
    prior = Prior(
        f"{weight} * {spike.text} + {1 - weight:.1f} * {slab.text}",
        lambda m: np.logaddexp(np.log(weight) + spike.log(m), np.log1p(-weight) + slab.log(m)),
        slab.power,
    )
    y = rng.normal(origin + unit * rng.uniform(1, 5) / np.sqrt(rows), unit, rows)
    return location_and_scale(y, pick(rng, 4, np.inf), prior, scale_prior(rng, unit), origin, width, 1e4 * unit)


def vague_priors(rng):
    """Flat and Cauchy priors on a location and a scale, with so few rows that moments only just exist, or just fail."""
    (unit, origin), df = units(rng), pick(rng, 4, np.inf, np.inf)
    m_prior = pick(rng, FLAT, student(1, origin, unit * pick(rng, 1, 100)))
    s_prior = pick(rng, LOG_FLAT, HALF_FLAT, Prior(f"HalfCauchy({unit})", stats.halfcauchy(0, unit).logpdf, 2))
    rows = pick(rng, 2, 3, 4, 5) + (s_prior is HALF_FLAT)
    y = rng.normal(origin + unit * pick(rng, 0, 30), unit, rows)
    # Far out, the likelihood is s^-rows for m within about s of the data, where a flat prior has a mass of about s.
    power = rows + s_prior.power - 1
    absent = {"m": absent_moments(power + m_prior.power, np.nan), "s": absent_moments(power + m_prior.proper, np.inf)}
    return location_and_scale(y, df, m_prior, s_prior, [y.mean(), origin], y.std() / 2, 1e9 * unit, absent)


def separation(rng):
    """Every trial in one arm succeeds, or none does, so on that side the effect keeps the tail of its prior."""
    trials, side = pick(rng, 5, 30, 1000), pick(rng, -1, 1)
    y = np.array([rng.integers(2, trials - 1), trials * (side > 0)])
    a_prior, b_prior = location_prior(rng, 0, 10), student(pick(rng, 1, 1, 2, 3, 7), 0, pick(rng, 1, 2.5, 10))

    def log_joint(a, b, order):
        control = y[0] * special.log_expit(a) + (trials - y[0]) * special.log_expit(-a)
        ways = special.gammaln(trials + 1) - special.gammaln([y[0] + 1, trials - y[0] + 1]).sum()
        return a_prior.log(a) + b_prior.log(b) + ways + control + trials * special.log_expit(side * (a + b))

    axes = {"a": outwards(special.logit(y[0] / trials), trials**-0.5, 100), "b": outwards(0, 1, 1e9)}
    link = pick(rng, "logistic(a + b * x)", "1 / (1 + exp(-a - b * x))")
    model = f"a ~ {a_prior.text}; b ~ {b_prior.text}; y ~ Binomial({trials}, {link})"
    absent = {"b": absent_moments(b_prior.power, side * np.inf)}
    reference = partial(brute_force, log_joint, axes, proper=a_prior.proper, absent=absent)
    return HardCase(model, {"x": [0, 1], "y": y}, reference)


def sign_symmetry(rng):
    """A line whose coefficients do not tell the signs of the unknowns. A prior that is off centre weighs the modes."""
    (unit, _), rows, sd = units(rng), pick(rng, 5, 30, 200), pick(rng, 0.05, 0.5)
    text, line = pick(
        rng,
        ("a^2 + b * x", lambda a, b: (a**2, b)),
        ("a^2 + b^2 * x", lambda a, b: (a**2, b**2)),
        ("abs(a) + abs(b) * x", lambda a, b: (abs(a), abs(b))),
        ("a * (a + b * x)", lambda a, b: (a**2, a * b)),
        ("abs(a - 3) + b * b * x", lambda a, b: (abs(a - 3), b**2)),
    )
    truth, x = rng.uniform(1, 2.5, 2), rng.normal(size=rows)
    y = unit * rng.normal(line(*truth)[0] + line(*truth)[1] * x, sd)
    priors = [student(pick(rng, 1, np.inf), pick(rng, 0, 0.5, -2), pick(rng, 2, 10)) for _ in "ab"]
    design = np.column_stack([np.ones(rows), x])
    best, root = np.linalg.lstsq(design, y / unit)[0], np.linalg.qr(design)[1] / sd

    def log_joint(a, b, order):
        level, slope = (own - fitted for own, fitted in zip(line(a, b), best, strict=True))
        squares = (root[0, 0] * level + root[0, 1] * slope) ** 2 + (root[1, 1] * slope) ** 2
        at_best = log_student(np.inf, y - unit * design @ best, unit * sd).sum()
        return priors[0].log(a) + priors[1].log(b) + at_best - squares / 2

    images = [[own, -own, 6 - own] for own in truth]
    axes = {
        name: np.union1d(outwards(own, sd / np.sqrt(rows), 1e3), [0, 3]) for name, own in zip("ab", images, strict=True)
    }
    absent = {}
    if text.startswith("a * "):
        # However large b is, an a within about 1 / b of 0 fits the slope. That ridge may be faint, but it never ends.
        axes["a"] = np.union1d(axes["a"], outwards(0, 1e-4, 0.1))
        absent["b"] = absent_moments(priors[1].power + 1, np.nan)
    model = f"a ~ {priors[0].text}; b ~ {priors[1].text}; y ~ Normal({unit} * ({text}), sd={unit * sd})"
    return HardCase(model, {"x": x, "y": y}, partial(brute_force, log_joint, axes, absent=absent))


def raw_years(rng):
    """A trend in a predictor that is far from 0, so that the intercept and the slope are correlated almost fully."""
    rows, (first, step) = pick(rng, 8, 15, 30), pick(rng, (1990, 1), (1990, 1), (1850, 5), (20_240_101, 1))
    year = first + step * np.arange(rows)
    middle, level = year.mean(), pick(rng, 1.0, 3.0)
    eta = level + rng.normal() * (year - middle) / np.ptp(year)
    counts, shares, noisy = rng.poisson(np.exp(eta)), rng.binomial(200, special.expit(eta)), rng.standard_t(4, rows)
    law, y, log_row = pick(
        rng,
        ("Poisson(exp({}))", counts, lambda y, eta: y * eta - np.exp(eta) - special.gammaln(y + 1)),
        (
            "Binomial(200, logistic({}))",
            shares,
            lambda y, eta: np.log(special.comb(200, y)) + y * eta - 200 * np.logaddexp(0, eta),
        ),
        ("StudentT(4, {}, 0.3)", eta + 0.3 * noisy, lambda y, eta: log_student(4, y - eta, 0.3)),
    )
    a_prior, b_prior = location_prior(rng, 0, pick(rng, 2.5, 1000)), location_prior(rng, 0, 2.5)

    def log_joint(c, b):
        """c is the level in the middle year."""
        rows = sum(log_row(own, c + b * (at - middle)) for own, at in zip(y, year, strict=True))
        return a_prior.log(c - b * middle) + b_prior.log(b) + rows

    def reference():
        levels, proper = outwards(level, 0.2, 30), a_prior.proper and b_prior.proper
        slopes = outwards(level / middle, 1 / middle, 100 / np.ptp(year))
        by_slope = brute_force(lambda c, b, _: log_joint(c, b), {"c": levels, "b": slopes}, proper=proper)
        by_intercept = brute_force(
            lambda c, a, _: log_joint(c, (c - a) / middle), {"c": levels, "a": slopes * middle - level}
        )
        return by_slope._replace(summaries={"a": by_intercept.summaries["a"], "b": by_slope.summaries["b"]})

    model = f"a ~ {a_prior.text}; b ~ {b_prior.text}; y ~ {law.format(pick(rng, 'a + b * year', 'year * b + a'))}"
    return HardCase(model, {"year": year, "y": y}, reference)


def _lone_location(rng):
    """A few heavy-tailed rows of known scale, which may disagree."""
    (unit, origin), df = units(rng), pick(rng, 1, 4)
    y, prior = rng.normal(origin, unit * pick(rng, 1, 5), pick(rng, 4, 8)), location_prior(rng, origin, 10 * unit)

    def log_joint(m, order):
        return prior.log(m) + sum(log_student(df, own - m, unit) for own in y)

    reference = partial(brute_force, log_joint, {"m": outwards(y, unit, 1e6 * unit)}, proper=prior.proper)
    return HardCase(f"m ~ {prior.text}; y ~ {student_text(df, 'm', unit)}", {"y": y}, reference)


def mixed_locations(rng):
    """Three to six unknowns: independent problems, each of whose locations m is written as x - c * (the x before).

    That change of variables has a Jacobian of 1, so each m and s keeps its law, and the log evidences add up.
    """
    size = pick(rng, 3, 4, 5, 6)
    kinds = [pick(rng, tight_cluster, spike_and_slab, vague_priors) for _ in range(size // 2)]
    cases, statements = [kind(rng) for kind in kinds + [_lone_location] * (size % 2)], []
    for at, case in enumerate(cases):
        slope = pick(rng, -0.5, 1, 3) * case.data["y"].std() / cases[at - 1].data["y"].std()
        shift = f"{slope} * x{at - 1}" if at else "0"
        prior, rest = re.sub(r"\b([msy])\b", rf"\g<1>{at}", case.model).split("; ", 1)
        prior = re.sub(r"Normal\(|Cauchy\(|StudentT\(\d+, ", rf"\g<0>{shift} + ", prior)
        statements += [f"x{prior[1:]}", f"m{at} = x{at} - {shift}", rest, f"y{at} = {case.data['y'].tolist()}"]

    def reference():
        parts = [case.reference() for case in cases]
        summaries = {f"{name}{at}": own for at, part in enumerate(parts) for name, own in part.summaries.items()}
        evidences = [part.log_evidence for part in parts]
        return Reference(summaries, Known(*np.sum(evidences, axis=0)) if all(evidences) else None)

    return HardCase("; ".join(statements), None, reference)


KINDS = {
    kind.__name__: kind
    for kind in (
        *(heavy_tailed_groups, outlying_rows, extreme_groups, spectral_line, tight_cluster, spike_and_slab),
        *(sign_symmetry, signs_in_groups, raw_years, vague_priors, separation, mixed_locations),
    )
}


def hard_case(kind, seed):
    return KINDS[kind](np.random.default_rng([seed, *kind.encode()]))
