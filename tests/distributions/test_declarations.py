"""Names, keywords and domains, and the page that lists them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from priorly.distributions import domain
from priorly.distributions.catalogue import families, find_family
from priorly.distributions.gamma import Gamma
from priorly.distributions.log_normal import LogNormal


@pytest.mark.parametrize(
    "name", ["gamma", "GAMMA", "Family", "SpecialCase", "Trials", "Truncated", "Base", "", "a.b", "Γ"]
)
def test_other_names_are_not_families(name):
    assert find_family(name) is None


def test_a_full_name_imports_little():
    script = (
        "import sys; from priorly.distributions.catalogue import find_family;"
        "find_family('Gamma')(2, 3).hpd(0.9); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "priorly.distributions.gamma" in modules
    assert not {"priorly.distributions.beta", "scipy.stats", "scipy.optimize", "scipy.integrate"} & set(modules)


def test_wrong_arguments_are_named():
    with pytest.raises(TypeError, match="Gamma takes shape, rate"):
        Gamma(2, scale=3)


def test_descriptions():
    assert Gamma(52, 6698).describe() == "Gamma(shape=52, rate=6698)"
    assert LogNormal(-0.0, 1 / 3).describe() == "LogNormal(mean=0, sd=0.33333333333333)"
    assert Gamma(3, 4).power(-1).describe() == "InverseGamma(shape=3, scale=4)"
    assert Gamma(3, 4).power(-0.5).describe() == "GeneralisedGamma(shape=3, scale=2, power=-2)"
    assert Gamma(3, 4).power(-0.5).power(-2).describe() == "Gamma(shape=3, rate=4)"


@pytest.mark.parametrize(
    ("allowed", "members"),
    [
        (domain.REAL, [-1, 0, 0.5, 1, 2]),
        (domain.POSITIVE, [0.5, 1, 2]),
        (domain.NON_NEGATIVE, [0, 0.5, 1, 2]),
        (domain.PROBABILITY, [0, 0.5, 1]),
        (domain.NON_ZERO_PROBABILITY, [0.5, 1]),
        (domain.COUNT, [0, 1, 2]),
        (domain.INTEGER, [-1, 0, 1, 2]),
    ],
)
def test_domains(allowed, members):
    x = np.array([-np.inf, -1, 0, 0.5, 1, 2, np.inf, np.nan])
    assert x[allowed.contains(x)].tolist() == members


def documented(family):
    """The row of the table in the docs."""
    ends = [
        f"{end:g}".replace("inf", "∞") if isinstance(end, float) else end for end in family.bounds(*family.parameters)
    ]
    support = "(["[family.includes_ends[0]] + ", ".join(ends) + ")]"[family.includes_ends[1]]
    cells = [
        f"`{family.name}({', '.join(family.parameters)})`",
        ", ".join(f"`{keyword}=` for {other.replaces}" for keyword, other in family.alternatives.items()),
        ", ".join(f"`{alias}`" for alias in family.aliases),
        f"integers in {support}" if family.discrete else support,
    ]
    return f"| {' | '.join(cells)} |"


def test_the_docs_list_every_family():
    page = (Path(__file__).parents[2] / "docs/reference/distributions.md").read_text(encoding="utf-8")
    table = page.split("## Families")[1].split("\n## ")[0]
    assert [line for line in table.splitlines() if line.startswith("| `")] == [documented(f) for f in families()]
