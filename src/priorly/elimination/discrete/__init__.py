"""Sums over discrete unknowns."""
