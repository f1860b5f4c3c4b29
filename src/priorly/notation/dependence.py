"""Which statements rest on which, as a directed graph."""

import graphlib
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def reached(starts: Iterable[T], needs: Callable[[T], Iterable[T]]) -> list[T]:
    """The starts, and then all that they rest on, the nearest first."""
    found = dict.fromkeys(starts)
    for own in (queue := list(found)):
        queue += (new := dict.fromkeys(other for other in needs(own) if other not in found))
        found |= new
    return queue


def components(needs: Mapping[T, Iterable[T]]) -> list[list[T]]:
    """The strongly connected ones, each after those that it needs, and with its members in the order given."""
    position = {own: at for at, own in enumerate(needs)}
    members = {own: [own] for own in needs}
    while True:
        leader = {own: first for first, component in members.items() for own in component}
        graph = {
            first: [leader[other] for own in component for other in needs[own] if leader[other] != first]
            for first, component in members.items()
        }
        try:
            ordered = graphlib.TopologicalSorter(graph).static_order()
            return [sorted(members[first], key=position.__getitem__) for first in ordered]
        except graphlib.CycleError as error:
            first, *others = sorted(error.args[1][1:], key=position.__getitem__)
            members[first] += [own for other in others for own in members.pop(other)]
