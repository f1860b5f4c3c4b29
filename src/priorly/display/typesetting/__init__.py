"""A document of sentences and formulas: in plain text, LaTeX or MathML. Users' names stay text in each."""
