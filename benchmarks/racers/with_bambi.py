"""A formula in Bambi, at its default priors: python with_bambi.py FORMULA SAMPLER, beside table.csv.

It prints the smallest ESS of the coefficients and scales.
"""

import sys

import arviz
import bambi
import pandas as pd

if __name__ == "__main__":
    model = bambi.Model(sys.argv[1], pd.read_csv("table.csv"))
    draws = model.fit(chains=4, inference_method=sys.argv[2], random_seed=1, progressbar=False)
    summary = arviz.summary(draws)
    print(summary.ess_bulk[[not name.endswith("]") for name in summary.index]].min())
