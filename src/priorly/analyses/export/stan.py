"""The statements and blocks of a Stan program."""

import json
from collections.abc import Sequence

from priorly.algebra.expression import INFINITY, ZERO, Expr, call
from priorly.analyses.export.densities import has_point_mass, log_density, statement
from priorly.analyses.export.language import Whole
from priorly.analyses.export.spelling import Loop, Variable
from priorly.analyses.export.stan_words import STAN
from priorly.analyses.export.translator import Program, Translator, block, level_of
from priorly.errors import ModelError
from priorly.model.correlations import LKJ
from priorly.model.graph import Factor, Model, Unknown, data_in, is_known
from priorly.model.laws import Categorical, Law
from priorly.model.ordered import Ordered, Ordinal
from priorly.model.vector_laws import Dirichlet, Multinomial, MultivariateNormal, VectorLaw, Wishart
from priorly.numerics.arrays import Floats


class _StanLoop(Loop):
    def whole(self, expr: Expr) -> str:
        if not is_known(expr):
            raise ModelError("Stan cannot express a count that depends on an unknown. Export to JAGS.")
        if abs(self.rows.evaluate(expr)).max() >= 2**31:
            raise ModelError("Stan cannot express a count above 2,147,483,647. Export to JAGS.")
        return super().whole(expr)


class Stan(Translator):
    language = STAN
    loop_type = _StanLoop

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._parameters: list[str] = []
        self._transformed: list[str] = []

    def refuse(self, factor: Factor) -> None:
        law = factor.law
        if not factor.observed and (law.discrete or has_point_mass(law)):
            kind = "a discrete unknown" if law.discrete else "a prior with a point mass"
            raise ModelError(f"Stan cannot express {kind}, such as {factor.name}. Export to JAGS.")

    def declare(self, factor: Factor, loop: Loop) -> None:
        law = factor.law
        if isinstance(law, Wishart | LKJ):
            kind = f"{'corr' if isinstance(law, LKJ) else 'cov'}_matrix[{law.order}]"
        elif isinstance(law, Ordered):
            ends = {part.bounds() for part in law.parts}
            if ends not in ({(-INFINITY, INFINITY)}, {(ZERO, INFINITY)}):
                raise ModelError("Stan can declare an Ordered only on the whole line, or above 0. Export to JAGS.")
            kind = f"{'positive_' * ((ZERO, INFINITY) in ends)}ordered[{law.size}]"
        elif isinstance(law, VectorLaw):
            kind = f"{'simplex' if isinstance(law, Dirichlet) else 'vector'}[{law.size}]"
        else:
            sides = zip(("lower", "upper"), law.bounds(), strict=True)
            limits = [f"{side}={self._bound(end, factor, loop)}" for side, end in sides if _is_finite(end)]
            kind = f"real<{', '.join(limits)}>" if limits else "real"
        self._parameters.append(_declaration(kind, self.variable_of(factor).name, loop.length))

    def _bound(self, end: Expr, factor: Factor, loop: Loop) -> str:
        if not data_in([end]):
            return f"({loop(end)})" if end.args else loop(end)
        if is_known(end):
            return loop.array(f"{factor.name} bound", loop.rows.evaluate(end))
        if isinstance(end, Unknown) and end.index == level_of(factor) and not self.symbols.unknowns[end.name].part:
            return self.symbols.unknowns[end.name].name
        raise ModelError(
            f"Stan cannot declare {factor.name} with a bound that is computed from unknowns for each group. "
            "Export to JAGS."
        )

    def define(self, variable: Variable, value: Expr, loop: Loop) -> None:
        self._transformed.append(_declaration("real", variable.name, loop.length))
        loop.lines.append(f"{variable.at(loop.counter)} = {loop(value)};")

    def prior(self, factor: Factor, loop: Loop, start: Floats | None) -> None:
        self.start(self.variable_of(factor).name, start, loop)
        if not factor.law.proper or not self.observe(factor.name, factor.targets, factor.law, loop):
            self.add(log_density(STAN, factor.law, *factor.targets), loop)

    def observe(self, name: str, x: Sequence[Expr], law: Law, loop: Loop) -> bool:
        if isinstance(law, Ordered):
            self.add(log_density(STAN, law, *x), loop)
        elif isinstance(law, Ordinal):
            arguments = f"{loop(law.eta)}, {self._vector(law.cutpoints, loop)}"
            loop.lines.append(
                f"{loop.known(x[0], True, name)} ~ ordered_{law.name.removeprefix('Ordered').lower()}({arguments});"
            )
        elif isinstance(law, VectorLaw):
            loop.lines.append(f"{self._vector_statement(x, law, loop)};")
        elif isinstance(law, Categorical):
            loop.lines.append(f"{loop.known(x[0], True, name)} ~ categorical({self._vector(law.expressions, loop)});")
        elif own := statement(STAN, law):
            value, lower, upper = (
                loop(Whole(expr) if law.discrete else expr) if _is_finite(expr) else ""
                for expr in (x[0], own.lower, own.upper)
            )
            truncation = f" T[{lower}, {upper}]" if lower or upper else ""
            loop.lines.append(f"{value} ~ {own.name}({', '.join(map(loop, own.arguments))}){truncation};")
        else:
            return False
        return True

    def _vector_statement(self, x: Sequence[Expr], law: VectorLaw, loop: Loop) -> str:
        if isinstance(law, Multinomial):
            return f"{{{', '.join(map(loop.whole, x))}}} ~ multinomial({self._vector(law.probabilities, loop)})"
        if isinstance(law, Wishart):
            value, scale = self._matrix(law.as_matrix(x), loop), self._matrix(law.scale, loop)
            return f"{value} ~ {'inv_' * law.inverse}wishart({loop(law.df)}, {scale})"
        if isinstance(law, LKJ):
            return f"{self._matrix(law.as_matrix(x), loop)} ~ lkj_corr({loop(law.eta)})"
        if isinstance(law, MultivariateNormal):
            arguments = f"{self._vector(law.mean, loop)}, {self._matrix(law.matrix, loop)}"
            return f"{self._vector(x, loop)} ~ multi_normal{'_prec' * law.is_precision}({arguments})"
        return f"{self._vector(x, loop)} ~ dirichlet({self._vector(law.expressions, loop)})"

    def _named(self, entries: Sequence[Expr], loop: Loop) -> str | None:
        found = self.whole_vector(entries)
        return self.variable_of(found[0]).at(loop.group(found[1])) if found else None

    def _vector(self, entries: Sequence[Expr], loop: Loop) -> str:
        return self._named(entries, loop) or f"[{', '.join(map(loop, entries))}]'"

    def _matrix(self, matrix: Sequence[Sequence[Expr]], loop: Loop) -> str:
        named = self._named([entry for row in matrix for entry in row], loop)
        return named or "[" + ", ".join(f"[{', '.join(map(loop, row))}]" for row in matrix) + "]"

    def add(self, term: Expr, loop: Loop, weight: str = "") -> None:
        if term != ZERO:
            loop.lines.append(f"target += {weight} * ({loop(term)});" if weight else f"target += {loop(term)};")

    def require(self, test: Expr, loop: Loop) -> None:
        loop.lines.append(f"if ({loop(call('not', test))}) target += negative_infinity();")

    def assemble(self, remarks: Sequence[str], definitions: Sequence[str], statements: Sequence[str]) -> str:
        data = [_declaration("int" if a.whole else "real", name, a.length) for name, a in self.symbols.data.items()]
        lines = [
            *(f"// {remark}" for remark in remarks),
            *block("data", data),
            *block("parameters", self._parameters),
            *block("transformed parameters", [*self._transformed, *definitions]),
            *block("model", statements),
        ]
        return "\n".join(lines) + "\n"

    @staticmethod
    def files(program: Program) -> dict[str, str]:
        inits = {"inits.json": json.dumps(program.inits) + "\n"}
        return {"model.stan": program.text, "data.json": json.dumps(program.data) + "\n", **inits}


def _is_finite(end: Expr) -> bool:
    return end not in (INFINITY, -INFINITY)


def _declaration(kind: str, name: str, length: str) -> str:
    return f"array[{length}] {kind} {name};" if length else f"{kind} {name};"
