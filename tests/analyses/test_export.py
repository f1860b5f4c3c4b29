"""What an export holds, writes and refuses."""

import json
import re

import pytest
from analyses.export_models import CASES, HOSTILE
from click.testing import CliRunner

import priorly
from priorly.cli import commands

COIN = "p ~ Beta(2, 3); x ~ Binomial(20, p); x = 7"
TARGETS = ["stan", "jags"]


def command(*arguments):
    return CliRunner().invoke(commands.priorly, ["export", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("law", "stan", "jags"),
    [
        ("Normal(1, var=4)", "normal(1, 2)", "dnorm(1, 0.25)"),
        ("Gamma(3, scale=4)", "gamma(3, 0.25)", "dgamma(3, 0.25)"),
        ("Weibull(2, 4)", "weibull(2, 4)", "dweib(2, 0.0625)"),
        ("Pareto(shape=3, scale=0.5)", "pareto(0.5, 3)", "dpar(3, 0.5)"),
        ("HalfCauchy(2)", "cauchy(0, 2) T[0, ]", "dt(0, 0.25, 1) T(0, )"),
        ("NegativeBinomial(3, 0.2)", "neg_binomial(3, 0.25)", "dnegbin(0.2, 3)"),
        ("Truncated(Poisson(2), lower=0.5, upper=6.5)", "poisson(2) T[1, 6]", "dpois(2) T(1, 6)"),
    ],
)
def test_parameterisations_are_converted(law, stan, jags):
    assert f"x ~ {stan};" in priorly.export(f"x ~ {law}; x = 2", to="stan").program
    assert f"x ~ {jags}\n" in priorly.export(f"x ~ {law}; x = 2", to="jags").program


@pytest.mark.parametrize("to", TARGETS)
def test_groups_become_indices_and_incomplete_rows_are_left_out(to):
    table = {"x": [3, None, 8, 1], "arm": ["new", "old", "old", "new"]}
    export = priorly.export("p[arm] ~ Beta(1, 1); x ~ Binomial(9, p[arm])", table, to=to)
    assert export.data == {"N_arm": 2, "N": 3, "x": [3, 8, 1], "arm": [1, 2, 1]}
    assert export.groups == {"p": ["new", "old"]}
    assert export.names == {"p[new]": "p[1]", "p[old]": "p[2]"}


def test_a_definition_is_kept_and_used():
    program = CASES["eight schools"].export("stan").program
    assert "theta[i] = mu + tau * z[i];" in program
    assert "normal(theta[i], se[i])" in program


def test_stan_gets_real_division_and_integer_tests():
    program = priorly.export("m ~ Normal(0, 1); up = m > 0; a = up / 2; b = where(up, m, 0)", to="stan").program
    assert "a = 1.0 * (m > 0) / 2;" in program
    assert "b = (m > 0 ? m : 0);" in program


@pytest.mark.parametrize("to", TARGETS)
def test_the_users_text_stays_text(to):
    export = CASES["awkward names"].export(to)
    remark, *code = export.program.splitlines()
    assert json.loads(f"[{remark.partition(' stand for ')[2]}]") == export.groups["model_"]
    assert HOSTILE in export.groups["model_"]
    assert not re.search(r'["#\\]|//|\*/', "".join(code))
    assert export.program.isascii()
    assert (export.names["σ"], export.names["in"]) == ("sigma", "in_")


@pytest.mark.parametrize("to", TARGETS)
def test_names_that_are_spelt_alike_stay_apart(to):
    names = priorly.export("λ, lambda, `a b`, `a-b`, a_b_2, `平均`, `分散`, i, `2` ~ Normal(0, 1)", to=to).names
    assert len(set(names.values())) == 9
    assert all(re.fullmatch("[a-z][a-z0-9_]*", name) for name in names.values())


@pytest.mark.parametrize(
    ("targets", "statement", "rest", "words"),
    [
        (["stan"], "n ~ Poisson(5)", "x ~ Binomial(n, 0.5); x = 2", "a discrete unknown, such as n"),
        (["stan"], "m ~ 0.5 * Point(0) + 0.5 * Normal(0, 1)", "x ~ Normal(m, 1); x = 2", "a point mass"),
        (["stan"], "x ~ Poisson(r)", "r ~ Gamma(1, 1); x = 3e9", "a count above"),
        (
            ["stan"],
            "b[row] ~ Uniform(0, 2 * a[row])",
            "a[row] ~ Gamma(2, 1); x ~ Normal(b[row], 1); x = [1, 2]",
            "bound",
        ),
        (["stan"], "c ~ Ordered(Beta(2, 2)^2)", "x ~ Normal(c[1], 1); x = 2", "only on the whole line"),
        (["jags"], "R ~ LKJ(2)", "x ~ MVN(0, sd=1, cor=R); x = [1, 2]", "no LKJ"),
        (["jags"], "c ~ Ordered(Normal(0, 1) ⊗ Normal(1, 1))", "x ~ Normal(c[1], 1); x = 2", "one distribution"),
        (["jags"], "m ~ Flat()", "x ~ Normal(m, 1); x = 2", "an improper prior, such as Flat"),
        (["jags"], "p ~ Beta(0, 0)", "x ~ Binomial(5, p); x = 2", "an improper prior"),
        (["jags"], "x ~ MVN([0, 0], cov=S)", "S ~ Wishart(3, [[1, 0], [0, 1]]); x = [1, 2]", "whole precision="),
        (["jags"], "x ~ Censored(Gamma(2, r), right=x > 1)", "r ~ Gamma(4e4, 4e4); x = 700", "below 1e-260"),
        (TARGETS, "r ~ Estimated()", "x ~ Poisson(r); x = 2", "Estimated()"),
        (TARGETS, "x ~ Exponential(r)", "r ~ Gamma(2, 1); n(x) = 5; sum(x) = 9", "summaries"),
        (
            TARGETS,
            "x ~ Censored(BetaPrime(a, 2, 1), right=x > 1)",
            "a ~ Gamma(2, 1); x = 2",
            "no distribution function",
        ),
    ],
)
def test_what_a_target_cannot_express_is_refused_at_its_place(targets, statement, rest, words):
    for to in targets:
        with pytest.raises(priorly.ModelError, match=re.escape(words)) as refusal:
            priorly.export(f"{rest}; {statement}", to=to)
        assert refusal.value.place.quote == statement


def test_an_unknown_target_or_column_of_weights_is_refused():
    with pytest.raises(priorly.QuestionError, match="stan or jags"):
        priorly.export(COIN, to="bugs")
    with pytest.raises(priorly.DataError, match="Did you mean times"):
        priorly.export("r ~ Gamma(1, 1); x ~ Poisson(r)", {"x": [1], "times": [2]}, to="stan", weights="tmes")


@pytest.mark.parametrize("to", TARGETS)
def test_inits_have_a_density(to):
    inits = CASES["restrictions"].export(to).inits
    assert min(inits["a"], inits["a"] + 3 * inits["b"], 0.5 + inits["s"]) > 0


def test_many_unknowns_that_each_have_a_region_without_density_get_inits():
    model = "; ".join(f"a{k} ~ Normal(-1, 1); x{k} ~ Poisson(a{k} + 0.1); x{k} = 2" for k in range(30))
    inits = priorly.export(model, to="stan").inits
    assert len(inits) == 30
    assert min(inits.values()) > -0.1


def test_the_usual_vague_priors_of_jags_keep_their_own_form():
    model = "m ~ Normal(0, 1000); t ~ Gamma(0.001, 0.001); x[row] ~ Normal(m, precision=t); y ~ Normal(x[row], 1)"
    assert "drawn" not in priorly.export(model, {"y": [1, 2]}, to="jags").program


def test_nothing_is_overwritten_in_silence(tmp_path):
    (tmp_path / "data.json").write_text("mine")
    refused = command("--to", "stan", COIN, "--out", tmp_path)
    assert refused.exit_code == commands.REFUSED
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("data.json", "mine")]
    assert command("--to", "stan", COIN, "--out", tmp_path, "--overwrite").output.count("Wrote") == 4
    assert json.loads((tmp_path / "data.json").read_text()) == {"x": 7}
    assert "Cannot write" in command("--to", "stan", COIN, "--out", tmp_path / "data.json").output


def test_the_json_holds_what_the_files_do(tmp_path):
    record = json.loads(command("--to", "jags", COIN, "--json", "--out", tmp_path / "new").output)
    assert record["program"] == (tmp_path / "new" / "model.bug").read_text() == command("--to", "jags", COIN).output
    assert sorted(record["files"]) == sorted(map(str, (tmp_path / "new").iterdir()))
    assert (record["data"], record["names"]) == ({"x": 7}, {"p": "p"})


def test_stans_suffixes_and_the_name_of_the_model_are_escaped():
    names = priorly.export("model_model, x_lupdf, y_lupmf, lupdf, z__ ~ Normal(0, 1)", to="stan").names
    assert list(names.values()) == ["model_model_", "x_lupdf_", "y_lupmf_", "lupdf", "z"]


@pytest.mark.parametrize(
    ("law", "text"),
    [
        ("Binomial(3, 1 - logistic(a))", "x ~ binomial_logit(3, -a);"),
        ("Binomial(3, Phi(a))", "std_normal_lcdf(-a)"),
        ("Truncated(Binomial(3, logistic(a)), upper=2)", "x ~ binomial(3, (inv_logit(a))) T[, 2];"),
    ],
)
def test_stan_keeps_the_chance_of_a_failure_where_it_can(law, text):
    assert text in priorly.export(f"a ~ Normal(0, 1); x ~ {law}; x = 1", to="stan").program
