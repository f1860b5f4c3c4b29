"""Answers as text and plain data, in one module for each command; derivations, plots and the report."""
