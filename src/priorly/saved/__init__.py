"""Fits as files, in every format that a release has written."""
