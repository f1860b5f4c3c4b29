"""Where JAX has no wheels, only NUTS is missing."""

import subprocess
import sys

MODEL = "a, b, c, d, e ~ Normal(0, 1); k ~ Poisson(exp(a + b * u + c * u^2 + d * v + e * u * v))"
TABLE = "k,u,v\n1,0,1\n3,1,0\n0,-1,1\n2,0.5,-1\n4,1,1\n1,-0.5,0\n"
CODE = "import sys; sys.modules.update(jax=None, jaxlib=None); from priorly.cli import run; run()"


def fit(folder, *options):
    (folder / "t.csv").write_text(TABLE)
    words = [sys.executable, "-c", CODE, "fit", MODEL, "t.csv", *options]
    return subprocess.run(words, cwd=folder, capture_output=True, encoding="utf-8")


def test_nuts_is_refused_by_name(tmp_path):
    result = fit(tmp_path, "--method", "nuts")
    assert result.returncode == 2
    assert "NUTS needs JAX" in result.stderr
    assert "pip install jax blackjax" in result.stderr


def test_the_rest_works(tmp_path):
    result = fit(tmp_path, "--check", "--explain", "--report", "r.html", "--plot", "p.png", "--draws", "d.csv")
    assert (result.returncode, result.stderr) == (0, "")
    assert "importance" in result.stdout
    assert {path.name for path in tmp_path.iterdir()} == {"t.csv", "r.html", "p.png", "d.csv"}
