"""A model as factors and parameters, and its sums over rows."""
