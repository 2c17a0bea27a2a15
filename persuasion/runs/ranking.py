"""Which settings can be compared, and which is the best. Only validation decides."""

from collections.abc import Iterable
from typing import Any, Protocol, TypeVar

from persuasion.runs.groups import Group


class Ranked(Protocol):
    @property
    def rank(self) -> Any: ...


T = TypeVar("T", bound=Ranked)


def best_first(rivals: Iterable[T]) -> list[T]:
    """Settings, the seeds of one, or a search's trials. Of equals, the earlier comes first."""
    return sorted(rivals, key=lambda one: one.rank, reverse=True)


def rankings(groups: Iterable[Group]) -> list[list[Group]]:
    """Settings with one metric, taxonomy and validation data, each list with its best first."""
    found: list[list[Group]] = []
    for group in sorted(groups, key=lambda group: -len(group.folds)):
        same = (one for one in found if one[0].folds == group.folds and _covers(one[0], group))
        if (rivals := next(same, None)) is None:
            found.append(rivals := [])
        rivals.append(group)
    return list(map(best_first, found))


def complete_rankings(groups: Iterable[Group]) -> list[list[Group]]:
    """Without those that have only some folds of another. Only these have a best setting."""
    found = rankings(groups)
    return [
        own
        for at, own in enumerate(found)
        if not any(_covers(one[0], own[0]) for one in found[:at])
    ]


def winners(groups: Iterable[Group]) -> list[Group]:
    """Each system's best setting on each corpus, and any that is as good.

    So a baseline does not crowd out a trained model.
    """
    found = []
    for ranking in complete_rankings(groups):
        best: dict[tuple[str, str], Group] = {}
        for group in ranking:
            first = best.setdefault((group.record.axes["system"], group.data_version), group)
            if (first.flaw, first.validation_score) == (group.flaw, group.validation_score):
                found.append(group)
    return found


def _covers(first: Group, second: Group) -> bool:
    alike = (first.record.metric, first.record.taxonomy) == (
        second.record.metric,
        second.record.taxonomy,
    )
    return alike and first.folds >= second.folds
