"""Places in the text of a model, and changes to it."""

from collections.abc import Iterable

from lark import Token

from priorly.errors import Place

Edit = tuple[Place, str]


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Insertions at one place stay in their order. An edit within a stretch that another replaces is left out."""
    pieces, done = list[str](), 0
    for place, new in sorted(edits, key=lambda edit: (edit[0].start, edit[0].end > edit[0].start, -edit[0].end)):
        if place.start >= done:
            pieces += text[done : place.start], new
            done = place.end
    return "".join([*pieces, text[done:]])


def place_of(token: Token, text: str) -> Place:
    return Place(text, token.start_pos or 0, token.end_pos or 0)


def before(place: Place) -> Place:
    return place._replace(end=place.start)


def after(place: Place) -> Place:
    return place._replace(start=place.end)


def between(first: Place, second: Place) -> Place:
    return Place(first.text, first.end, second.start)
