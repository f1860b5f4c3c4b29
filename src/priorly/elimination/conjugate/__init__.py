"""Conjugate updates, recognised by their kernels."""
