"""The ways in which a book gives the values of a sample X: as x, as x_1 = 3, x_2 = 5, or by n, Σx, x̄ and s."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

from priorly.distributions.catalogue import find_family
from priorly.notation.blackboard.draft import Draft, split_subscript, words
from priorly.notation.blackboard.formulas import DENSITIES
from priorly.notation.editing import Edit
from priorly.notation.syntax import SUMMARIES, Statement

_STATISTIC = re.compile("Σ([^i](?=i²?$)|.+?(?=²?$))i?(²?)|(.+?)(?:\u0304|_?bar)(?:_n)?")
_NUMBERED = re.compile(r"(\D+?)_?([0-9]{1,4})")


def trials(draft: Draft) -> Iterator[Edit]:
    """In W ~ Binomial(W + L, p), or with N = W + L, the W on the right is the number that was seen."""
    for name, law in draft.laws.items():
        family = find_family(law.value.callee)
        if (
            family
            and family.name == "Binomial"
            and (seen := draft.definitions.get(name))
            and seen.value.kind == "number"
        ):
            sums = [node for node in law.value.children[1:2] if node.source.partition("=")[0].strip() != "p"]
            behind = draft.behind(word for own in sums for word in words(own) if word != name)
            sums += [draft.definitions[word].value for word in behind if word in draft.definitions]
            yield from ((node.place, seen.value.source) for own in sums for node in own.names() if node.source == name)


def named_statistics(draft: Draft) -> Iterator[Edit]:
    """Y = ΣX_i; Y = 5 gives the sum, where Y is nothing else."""
    by_name = defaultdict[str, list[Statement]](list)
    for target, statement in draft.targets:
        if target.kind == "name" and target.word not in draft.used and len(statement.targets) == 1:
            by_name[target.word].append(statement)
    for own in (own for own in by_name.values() if [s.relation for s in own] == ["=", "="]):
        seen, meaning = sorted(own, key=lambda statement: bool(words(statement.value)))
        is_statistic = meaning.value.callee in SUMMARIES or _STATISTIC.fullmatch(meaning.value.source)
        if is_statistic and not words(seen.value):
            yield from ((seen.targets[0].place, meaning.value.source), (meaning.place, ""))


def values(draft: Draft) -> Iterator[Edit]:
    """Only a value that nothing uses is read so, and only as one of a name that has none."""
    bars = [own.children[1] for own, _ in draft.targets if own.callee in DENSITIES and own.children[1:]]
    drawn = [*draft.laws, *(bar.children[0].base for bar in bars if bar.kind == "given")]
    samples = {split_subscript(name)[0] for name in drawn if name and not draft.has_values(name)}
    samples = {name for name in samples if not draft.has_values(name) or name in draft.summarised}
    samples |= {split_subscript(name)[0] for name in draft.summarised & draft.laws.keys()}

    def sample_of(name: str) -> str:
        base = split_subscript(name)[0]
        lower_case = len(base) == 1 and not {name, base} & draft.used and base.upper() not in draft.used
        return base if base in samples else base.upper() if lower_case and base.upper() in samples else ""

    given, idle = set[tuple[str, str]](), dict[str, Statement]()
    numbered = defaultdict[str, dict[int, Statement]](dict)
    for target, statement in (pair for pair in draft.targets if not pair[1].random):
        if target.callee in SUMMARIES:
            for node in target.names():
                given.add((target.callee, sample := sample_of(node.word)))
                if sample not in ("", node.word) and node.word not in draft.laws:
                    yield node.place, sample
        elif target.kind == "name" and (name := target.word) not in draft.used and name not in draft.laws:
            idle[name] = statement
            if len(name) == 1 and sample_of(name) not in ("", name):
                yield target.place, sample_of(name)
            elif (found := _STATISTIC.fullmatch(unicodedata.normalize("NFD", name))) and (
                sample := sample_of(found[1] or found[3])
            ):
                given.add((statistic := "sum" if found[1] else "mean", sample))
                yield target.place, f"{statistic}({sample}{'^2' * bool(found[2])})"
            elif (found := _NUMBERED.fullmatch(unicodedata.normalize("NFKC", name))) and len(statement.targets) == 1:
                numbered[sample_of(found[1])][int(found[2])] = statement
    for sample, by_number in numbered.items():
        if sample and sorted(by_number) == list(range(1, len(by_number) + 1)):
            first, *others = (by_number[number] for number in sorted(by_number))
            yield first.place, f"{sample} = [{', '.join(own.value.source for own in (first, *others))}]"
            yield from ((other.place, "") for other in others)
    if len(summarised := {sample for _, sample in given}) == 1 and (sample := summarised.pop()):
        own = next((name for name in draft.summarised & draft.laws.keys()), sample)
        for name, statistic in (("n", "n"), ("N" * ("n" not in idle), "n"), ("s", "sd"), ("s²", "var")):
            if name in idle and (statistic, sample) not in given and len(idle[name].targets) == 1:
                yield idle[name].targets[0].place, f"{statistic}({own})"
