"""Gamma-Poisson groups from a large Parquet file. As a script, it fits once and prints the seconds."""

import sys
import time
from pathlib import Path

import duckdb

import priorly

duckdb.sql("SET enable_progress_bar = false")
PRIORS = "a, b ~ Exponential(0.1); rate[g] ~ Gamma(a, b)"


def write(path: Path, rows: int) -> None:
    """1,000 groups in no order. A count is a Binomial times its exposure and its group's own rate."""
    duckdb.sql(f"""COPY (
        SELECT g::INTEGER AS g, exposure,
            floor(bit_count(hash(i, 1) & 65535) * (0.2 + hash(g, 2) % 1000 / 500) * exposure)::INTEGER AS y
        FROM (SELECT i, hash(i) % 1000 AS g, 0.5 + hash(i, 3) % 1000003 / 1000003 AS exposure FROM range({rows}) t(i))
    ) TO '{path}' (FORMAT parquet)""")


def pushed_down(path: str, exposures: bool) -> priorly.Fit:
    return priorly.fit(f"{PRIORS}; y ~ Poisson(rate[g]{' * exposure' * exposures})", path)


def by_hand(path: str, exposures: bool) -> priorly.Fit:
    """The sums that the posterior and the evidence need, and then a fit of one row for each group."""
    total, rest = ("sum(exposure)", "y * ln(exposure)") if exposures else ("count(*)", "0")
    sums = duckdb.sql(f"SELECT g, sum(y) AS y, {total} AS n, sum({rest} - lgamma(y + 1)) FROM '{path}' GROUP BY g")
    return priorly.fit(f"{PRIORS}; y ~ Poisson(rate[g] * n)", sums.fetchnumpy())


if __name__ == "__main__":
    way, path, exposures = {"priorly": pushed_down, "sql": by_hand}[sys.argv[1]], sys.argv[2], len(sys.argv) > 3
    priorly.fit(f"{PRIORS}; y ~ Poisson(rate[g])", duckdb.sql("SELECT range AS g, range AS y FROM range(5)"))
    start = time.perf_counter()
    rates = way(path, exposures)["rate"]
    print(rates.mean.sum(), rates.interval()[0].sum())
    print(time.perf_counter() - start)
