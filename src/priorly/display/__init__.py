"""Answers as text and plain data, by command; derivations, plots and the report."""
