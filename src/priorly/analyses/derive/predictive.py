"""A statement's law averaged over that of an unknown: the predictive of a new row, or a marginal posterior."""

from priorly.algebra.expression import ONE, ZERO, Expr, call, substitute
from priorly.algebra.letters import simplified
from priorly.algebra.separation import affine_form, power_form
from priorly.analyses.derive.lines import Board
from priorly.analyses.derive.working import Formula, formula
from priorly.model.graph import Unknown, names_in
from priorly.model.laws import Law, Named


def averaged(board: Board, law: Law, t: Unknown, subject: Expr, over: Formula) -> Formula | None:
    """If the result has a name. `over` is the law of the subject, which is t or a power of it."""
    if over.is_cut or not isinstance(law, Named):
        return None
    arguments = dict(zip(law.family.parameters, law.expressions, strict=True))
    if over.name == "Point":
        return formula(law.name, **{key: substitute(value, {t: over("value")}) for key, value in arguments.items()})
    holding = [key for key, value in arguments.items() if t.name in names_in([value])]
    if len(holding) != 1:
        return None
    argument = arguments.pop(holding[0])
    if over.name == "Normal" and law.name in ("Normal", "LogNormal") and holding == ["mean"]:
        if (line := affine_form(argument, {t}, board.ranges)) is None:
            return None
        intercept, slope = line[0], line[1].get(t, ZERO)
        variance = arguments["sd"] ** 2 + slope**2 / over("precision")
        return formula(law.name, mean=intercept + slope * over("mean"), var=variance)
    if over.name == "Beta" and argument == subject:
        return _over_beta(law.name, arguments, over("a"), over("b"))
    form, own = power_form(argument, t, board.ranges), power_form(subject, t, board.ranges)
    if over.name not in ("Gamma", "InverseGamma") or form is None or own is None:
        return None
    # The argument is c u^power, where u is Gamma(a, b).
    c, power = form[0], form[1] / own[1] * (1 if over.name == "Gamma" else -1)
    a, b = over("shape"), over("rate" if over.name == "Gamma" else "scale")
    match law.name, holding[0], power:
        case "Poisson", _, 1:
            return formula("NegativeBinomial", r=a, p=b / (b + c))
        case "Exponential", _, 1:
            return formula("Lomax", shape=a, scale=b / c)
        case "Gamma", "rate", 1:
            return formula("BetaPrime", a=arguments["shape"], b=a, scale=b / c)
        case "InverseGamma", "scale", 1:
            return formula("BetaPrime", a=a, b=arguments["shape"], scale=c / b)
        case "Normal", "sd", -0.5:
            scale = call("sqrt", simplified(c**2 * b / a))
            return formula("StudentT", df=2 * a, location=arguments["mean"], scale=scale)
    return None


def _over_beta(name: str, others: dict[str, Expr], a: Expr, b: Expr) -> Formula | None:
    if name == "Bernoulli":
        return formula(name, p=a / (a + b))
    if name == "Binomial":
        return formula("BetaBinomial", n=others["n"], a=a, b=b)
    if name in ("Geometric", "NegativeBinomial"):
        return formula("BetaNegativeBinomial", r=others.get("r", ONE), a=a, b=b)
    return None
