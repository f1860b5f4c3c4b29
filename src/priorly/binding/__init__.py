"""From statements and a table to a model.

`outline.py` orders the statements, `roles.py` tells what is observed from what is unknown, and `script.py` lists the
columns to read. `binder.py` then makes a factor of each `~` statement: `scope.py` reads its expressions, `spelling/`
its distribution and `plates/` its groups. `formulas/` writes plain statements first, and `bugs/` has its own binder.
"""
