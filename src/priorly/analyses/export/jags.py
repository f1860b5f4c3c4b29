"""The relations of a JAGS program, and the files of a run: its data and inits as R dumps them, and a script."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from priorly.algebra.expression import INFINITY, ONE, ZERO, Expr, Number, call, head, walk
from priorly.analyses.export.densities import attainable, has_point_mass, log_density, statement
from priorly.analyses.export.jags_words import JAGS
from priorly.analyses.export.language import Form
from priorly.analyses.export.spelling import Loop, Variable, numeral
from priorly.analyses.export.translator import Program, Translator, block
from priorly.analyses.export.units import Units
from priorly.analyses.rows import cells_at
from priorly.distributions.cauchy import Cauchy
from priorly.distributions.gamma import Gamma
from priorly.distributions.uniform import Uniform
from priorly.errors import ModelError
from priorly.model.built_laws import Bounded, Mixed
from priorly.model.graph import Factor, Model, Unknown, names_in
from priorly.model.laws import Categorical, Improper, Law, Named, PointMass
from priorly.model.ordered import Ordered
from priorly.model.vector_laws import Multinomial, MultivariateNormal, VectorLaw, Wishart
from priorly.numerics.arrays import Floats

_CEILING = 1000
"""Above any log density of one number in doubles, so that the mean of a Poisson zero stays positive."""
_LEAST_TAIL = -600
"""A logarithm. Doubles end at -708, and the chain needs room to move."""
_SEED = '".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- 1\n'
_SCRIPT = """model in "model.bug"
data in "data.R"
compile, nchains(1)
parameters in "inits.R"
initialize
update 2000
{monitors}update 20000
coda *
exit
"""


class _JagsLoop(Loop):
    """An argument that a template repeats gets a node, or the text would multiply with each level of nesting."""

    @cached_property
    def _nodes(self) -> dict[Expr, str]:
        return {}

    def operand(self, expr: Expr, repeats: int) -> str:
        negated = head(expr) == "neg"
        if repeats < 2 or expr.depth <= 1 + negated:
            return super().operand(expr, repeats)
        if negated:
            return f"(-{self.operand(expr.args[0], repeats)})"
        if expr not in self._nodes:
            node = self._nodes[expr] = Variable(self.symbols.names.new("term")).at(self.counter)
            self.lines.append(f"{node} <- {self(expr)}")
        return self._nodes[expr]


class Jags(Translator):
    language = JAGS
    loop_type = _JagsLoop

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._precisions: dict[str, str] = {}
        """The Wishart node behind each inverse-Wishart unknown."""

    @cached_property
    def _units(self) -> Units:
        return Units(self.model)

    def refuse(self, factor: Factor) -> None:
        law = factor.law
        uniform = isinstance(law, Improper) and np.isfinite(law.upper - law.lower) and not law.kernel.symbols
        if isinstance(law, Improper) and law.joint:
            raise ModelError(f"JAGS cannot express the joint Density of {', '.join(law.joint)}. Export to Stan.")
        if not law.proper and (law.discrete or not uniform):
            raise ModelError(
                f"JAGS cannot express an improper prior, such as {law.name}. "
                f"Give {factor.name} a proper one{', or export to Stan' * (not law.discrete)}."
            )
        if law.name == "LKJ":
            raise ModelError(f"JAGS has no LKJ distribution, which {factor.name} needs. Export to Stan.")
        if isinstance(law, Ordered) and (factor.observed or not law.alike):
            raise ModelError("JAGS can express Ordered only for unknowns with one distribution. Export to Stan.")
        used = set(names_in(law.expressions))
        for prior in self.priors:
            if (
                isinstance(prior.law, Wishart)
                and used.intersection(prior.defines)
                and not self._conjugate(prior, factor)
            ):
                role = "cov" if prior.law.inverse else "precision"
                raise ModelError(
                    f"JAGS can sample the {prior.law.name} matrix {prior.name} only as the whole "
                    f"{role}= of an unweighted MultivariateNormal. Export to Stan."
                )

    def refuse_tail(self, term: Expr, censored: Factor, starts: Mapping[str, Floats]) -> None:
        """The starts are near the posterior. JAGS's own distribution functions have no logarithmic form."""
        if any(isinstance(node, Form) for node in walk(term)) and starts.keys() >= set(censored.unknowns):
            values = {name: own[None] for name, own in starts.items()}
            if cells_at(censored).evaluate(censored.log_density, values).min() < _LEAST_TAIL:
                raise ModelError(
                    f"JAGS cannot compute a probability as small as that of a censored row of {censored.name}, which "
                    "is below 1e-260. Check that row, or give the model a heavier tail."
                )

    def _conjugate(self, prior: Factor, child: Factor) -> bool:
        law = child.law
        if not isinstance(law, MultivariateNormal) or law.is_precision != (prior.law.name == "Wishart"):
            return False
        whole = self.whole_vector([entry for row in law.matrix for entry in row])
        weighted = child.rows.count != len(getattr(child.rows, "positions", ()))
        return whole is not None and not weighted and not set(names_in(law.mean)).intersection(prior.defines)

    def define(self, variable: Variable, value: Expr, loop: Loop) -> None:
        loop.lines.append(f"{variable.at(loop.counter)} <- {loop(value)}")

    def prior(self, factor: Factor, loop: Loop, start: Floats | None) -> None:
        name, law = self.variable_of(factor).name, factor.law
        if not isinstance(law, VectorLaw):
            self._draw(name, factor, Named(Uniform, *law.bounds()) if isinstance(law, Improper) else law, loop, start)
            return
        span, drawn = _span(law), name
        value = Variable(name, span).at(loop.counter)
        if isinstance(law, Ordered):
            nodes = [self._node(f"{name} unsorted", loop) for _ in law.parts]
            for at, (own, _) in enumerate(nodes):
                self._draw(
                    own,
                    factor,
                    law.parts[at],
                    loop,
                    self._units.apart(factor, law.parts[at], (at + 1) / (law.size + 1), loop.size),
                )
            loop.lines.append(f"{value} <- sort({self._vector([node for _, node in nodes], loop)})")
            return
        if isinstance(law, Wishart) and law.inverse:
            drawn = self._precisions[name] = self.symbols.names.new(f"{name} inverse")
            loop.lines.append(f"{value} <- inverse({Variable(drawn, span).at(loop.counter)})")
        elif isinstance(law, MultivariateNormal) and (unit := self._units.of_vector(factor, law)) > 1:
            drawn, law = self.symbols.names.new(f"{name} drawn"), _divided(law, unit)
            loop.lines.append(f"{value} <- {loop(Number(unit))} * {Variable(drawn, span).at(loop.counter)}")
        loop.lines.append(f"{Variable(drawn, span).at(loop.counter)} ~ {self._vector_law(law, loop)}")

    def _draw(self, name: str, prior: Factor, law: Law, loop: Loop, start: Floats | None = None) -> None:
        """Relations that give the node of this name a law, which is that of the prior or a part of it."""

        def latent(title: str, law: Law, start: Floats | None = None) -> Expr:
            new, node = self._node(f"{name} {title}", loop)
            self._draw(new, prior, law, loop, start)
            return node

        if isinstance(law, PointMass):
            self.define(Variable(name), law.value, loop)
        elif isinstance(law, Mixed):
            choice = latent("component", Categorical(law.weights))
            parts = [latent(str(k), part) for k, part in enumerate(law.components, 1)]
            chosen = parts[-1]
            for k in range(len(parts) - 1, 0, -1):
                chosen = call("where", call("==", choice, k), parts[k - 1], chosen)
            self.define(Variable(name), chosen, loop)
        elif law.name == "InverseGamma":
            inverse = latent("inverse", Named(Gamma, *law.expressions), None if start is None else 1 / start)
            self.define(Variable(name), 1 / inverse, loop)
        else:
            unit, central = self._units.of_number(prior, law)
            if unit > 1:
                self._reweigh(name, law, loop, np.full(loop.size, central if start is None else start) / unit, unit)
            elif _drawn_by_inversion(law) or not self._state(name, law, loop, start):
                self._reweigh(name, law, loop, start, unit)

    def _state(self, name: str, law: Law, loop: Loop, start: Floats | None) -> bool:
        """Write the prior with `~`, and say whether JAGS has one."""
        if distribution := self._distribution(law, loop):
            loop.lines.append(f"{Variable(name).at(loop.counter)} ~ {distribution}")
            self.start(name, start, loop)
        return bool(distribution)

    def _reweigh(self, name: str, law: Law, loop: Loop, start: Floats | None, unit: float) -> None:
        """Draw so many units from a law that JAGS has, over the same range, and add the log ratio of the densities."""
        if has_point_mass(law):
            raise ModelError("JAGS cannot express a truncated prior with a point mass. Truncate the other components.")
        lower, upper = attainable(law, *law.bounds())
        if law.discrete:
            lower, upper = lower - 0.5, upper + 0.5
        lower, upper = lower / unit, upper / unit
        endless = lower == -INFINITY or upper == INFINITY
        carrier = Bounded(Named(Cauchy, ZERO, ONE), lower, upper) if endless else Named(Uniform, lower, upper)
        new, drawn = self._node(f"{name} drawn", loop)
        self._state(new, carrier, loop, start)
        value = Form("round({0})", unit * drawn) if law.discrete else unit * drawn
        self.define(Variable(name), value, loop)
        own = log_density(JAGS, carrier, drawn) if endless else carrier.log_density(drawn)
        if (ratio := log_density(JAGS, law, value) - own).symbols:
            self.add(ratio, loop)

    def _node(self, title: str, loop: Loop) -> tuple[str, Expr]:
        """The name of a new node, and its symbol."""
        name = self.symbols.names.new(title)
        key = f"\n{name}"  # No name of a model holds a line break.
        self.symbols.unknowns[key] = Variable(name, loop.counter)
        return name, Unknown(key)

    def observe(self, name: str, x: Sequence[Expr], law: Law, loop: Loop) -> bool:
        """Each observed node has data of its own, since JAGS lets no node stand left of two relations."""
        if isinstance(law, VectorLaw):
            distribution, span = self._vector_law(law, loop), _span(law)
            values = np.stack([loop.rows.evaluate(part) for part in x], axis=-1)
        else:
            distribution, span, values = self._distribution(law, loop), "", loop.rows.evaluate(x[0])
        if distribution:
            loop.lines.append(f"{Variable(loop.array(name, values, own=True), span).at(loop.counter)} ~ {distribution}")
        return bool(distribution)

    def _distribution(self, law: Law, loop: Loop) -> str:
        if isinstance(law, Categorical):
            return f"dcat({self._vector(law.probabilities, loop)})"
        if (own := statement(JAGS, law)) is None:
            return ""
        lower, upper = ("" if end in (INFINITY, -INFINITY) else loop(end) for end in (own.lower, own.upper))
        return f"d{own.name}({', '.join(map(loop, own.arguments))})" + f" T({lower}, {upper})" * bool(lower or upper)

    def _vector_law(self, law: VectorLaw, loop: Loop) -> str:
        if isinstance(law, Multinomial):
            return f"dmulti({self._vector(law.probabilities, loop)}, {loop(law.n)})"
        if isinstance(law, Wishart):
            return f"dwish({self._matrix(law.scale, not law.inverse, loop)}, {loop(law.df)})"
        if isinstance(law, MultivariateNormal):
            return f"dmnorm({self._vector(law.mean, loop)}, {self._matrix(law.matrix, not law.is_precision, loop)})"
        return f"ddirch({self._vector(law.expressions, loop)})"

    def _vector(self, entries: Sequence[Expr], loop: Loop) -> str:
        if found := self.whole_vector(entries):
            return Variable(self.variable_of(found[0]).name, f"1:{len(entries)}").at(loop.group(found[1]))
        return f"c({', '.join(map(loop, entries))})"

    def _matrix(self, matrix: Sequence[Sequence[Expr]], inverted: bool, loop: Loop) -> str:
        span, entries = f"1:{len(matrix)},1:{len(matrix)}", [entry for row in matrix for entry in row]
        if found := self.whole_vector(entries):
            name = self.variable_of(found[0]).name
            return Variable(self._precisions[name] if inverted else name, span).at(loop.group(found[1]))
        name = self.symbols.names.new("matrix")
        for k, row in enumerate(matrix, 1):
            loop.lines.append(f"{Variable(name, f'{k},1:{len(row)}').at(loop.counter)} <- {self._vector(row, loop)}")
        node = Variable(name, span).at(loop.counter)
        return f"inverse({node})" if inverted else node

    def add(self, term: Expr, loop: Loop, weight: str = "") -> None:
        """A Poisson zero has the log probability minus its mean."""
        mean = loop(Number(_CEILING) - term)
        zero = Variable(loop.array("zero", np.zeros(loop.size), own=True)).at(loop.counter)
        loop.lines.append(f"{zero} ~ dpois({weight} * ({mean}))" if weight else f"{zero} ~ dpois({mean})")

    def require(self, test: Expr, loop: Loop) -> None:
        one = Variable(loop.array("one", np.ones(loop.size), own=True)).at(loop.counter)
        loop.lines.append(f"{one} ~ dbern({loop(test)})")

    def assemble(self, remarks: Sequence[str], definitions: Sequence[str], statements: Sequence[str]) -> str:
        return "\n".join([*(f"# {remark}" for remark in remarks), *block("model", [*statements, *definitions])]) + "\n"

    @staticmethod
    def files(program: Program) -> dict[str, str]:
        monitored = dict.fromkeys(name.partition("[")[0] for name in program.names.values())
        script = _SCRIPT.format(monitors="".join(f"monitor {name}\n" for name in monitored))
        return {
            "model.bug": program.text,
            "data.R": _dump(program.data),
            "inits.R": _dump(program.inits) + _SEED,
            "run.jags": script if program.data else script.replace('data in "data.R"\n', ""),
        }


def _drawn_by_inversion(law: Law) -> bool:
    """JAGS draws within a truncation by inverting a cdf, which fails far in a tail of the prior or the posterior."""
    return isinstance(law, Bounded) and law.base.name not in ("Normal", "HalfNormal", "Cauchy", "HalfCauchy")


def _divided(law: MultivariateNormal, unit: float) -> MultivariateNormal:
    factor = unit ** (2 if law.is_precision else -2)
    matrix = [[factor * entry for entry in row] for row in law.matrix]
    return MultivariateNormal([mean / unit for mean in law.mean], matrix, law.is_precision)


def _span(law: VectorLaw) -> str:
    return f"1:{law.order},1:{law.order}" if isinstance(law, Wishart) else f"1:{law.size}"


def _dump(variables: Mapping[str, Any]) -> str:
    return "".join(f'"{name}" <- {_literal(value)}\n' for name, value in variables.items())


def _literal(value: Any) -> str:
    array = np.asarray(value, dtype=float)
    numbers = ", ".join(map(numeral, array.ravel(order="F").tolist()))
    if array.ndim < 2:
        return f"c({numbers})" if array.ndim else numbers
    return f"structure(c({numbers}), .Dim = c({', '.join(map(str, array.shape))}))"
