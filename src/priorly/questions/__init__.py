"""The law of any function of the unknowns: by algebra, by integrals, or from draws."""
