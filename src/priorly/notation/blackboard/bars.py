"""The bar in y | θ ~ Bin(n, θ), which says nothing new. It is checked, and left out."""

from collections.abc import Iterator

from priorly.errors import NotationError
from priorly.notation.blackboard.draft import Draft, words
from priorly.notation.editing import Edit, after, between
from priorly.wording import listing


def conditions(draft: Draft) -> Iterator[Edit]:
    for statement in (statement for statement in draft.statements if statement.given):
        own = {word for target in statement.targets for word in words(target)}
        left = ", ".join(target.source for target in statement.targets)
        bar = between(statement.targets[-1].place, after(statement.given[-1].place))
        for name in (word for node in statement.given for word in words(node) if word not in own):
            if name in draft.laws and not own.isdisjoint(draft.behind([name], through_laws=True)):
                raise NotationError(
                    f"{name} depends on {left}, so this is a posterior, which priorly works out. Write the prior of "
                    f"{left} in its place.",
                    bar,
                )
        needed = [name for name in draft.unknowns_in(statement.value) if name not in own]
        listed = draft.unknowns_in(*statement.given)
        wholes = {word for node in statement.given for word in words(node) if not draft.knows(word)}
        listed += [name for name in needed if name.rstrip("_0123456789₀₁₂₃₄₅₆₇₈₉") in wholes]  # θ for θ_1, θ_2.
        if missing := [name for name in needed if name not in listed]:
            raise NotationError(
                f"The right side depends on {listing(needed)}, but the bar leaves out {listing(missing)}. Correct one "
                f"or the other, as in {left} | {listing(needed)} ~, or leave the bar out.",
                bar,
            )
        yield bar, ""
