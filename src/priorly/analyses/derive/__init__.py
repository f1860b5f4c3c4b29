"""Posteriors and full conditionals as formulas: in letters for `derive`, and with a fit's numbers for `--explain`."""
