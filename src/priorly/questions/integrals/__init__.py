"""The laws of expressions that have no closed form, by integration over their one or two variables."""
