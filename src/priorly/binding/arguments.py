"""The arguments of a call, by position or by keyword."""

from collections.abc import Container, Sequence

from priorly.errors import ModelError
from priorly.notation.syntax import Node
from priorly.wording import listing


def arguments_of(
    node: Node, keywords: Sequence[str], by_position: int | None = None, needed: Container[str] = (), example: str = ""
) -> dict[str, Node]:
    """In the order of the keywords. Only the first `by_position` may go without their keyword; by default, all."""
    positional, named = node.arguments()
    count, end = len(keywords[:by_position]), f", as in {example}." if example else "."
    if len(positional) > count:
        form = ", ".join([*keywords[:count], *(f"{keyword}=" for keyword in keywords[count:])])
        raise ModelError(f"Too many arguments for {node.callee}({form}).", positional[count].place)
    given = dict(zip(keywords, positional, strict=False))
    for keyword, value in named:
        if keyword.word not in keywords:
            known = listing([f"{word}=" for word in keywords]) or "none"
            raise ModelError(f"{node.callee} has no keyword {keyword.word}. It has {known}{end}", keyword.place)
        if keyword.word in given:
            raise ModelError(f"The {keyword.word} of {node.callee} is given twice.", keyword.place)
        given[keyword.word] = value
    if any(keyword in needed and keyword not in given for keyword in keywords):
        wanted = [keyword for keyword in keywords if keyword in needed]
        raise ModelError(f"{node.callee} takes {listing(wanted)}{end}", node.place)
    return {keyword: given[keyword] for keyword in keywords if keyword in given}
