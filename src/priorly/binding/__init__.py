"""From statements and a table to a model."""
