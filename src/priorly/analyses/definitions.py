"""Definitions such as `gap = a - b`, in the requests that are no models."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from priorly.errors import ModelError
from priorly.notation.syntax import Node


def in_order(definitions: Mapping[str, Node], advice: str) -> list[str]:
    """The names, each after those that it uses. The `advice` is for a circle."""
    uses = {name: [own.word for own in node.names() if own.word in definitions] for name, node in definitions.items()}
    try:
        return list(TopologicalSorter(uses).static_order())
    except CycleError as cycle:
        name = cycle.args[1][0]
        raise ModelError(f"{name} is defined in terms of itself. {advice}", definitions[name].place) from None
