"""Unknowns that enter Normal means linearly, as one least-squares problem."""
