"""This module says which settings can be compared, and which is the best, by validation alone."""

from collections.abc import Iterable
from typing import Any, Protocol, TypeVar

from persuasion.runs.groups import Group


class Ranked(Protocol):
    """Whatever has a sort key can be ranked: a setting, a seed of one, or a search's trial."""

    @property
    def sort_key(self) -> Any: ...


T = TypeVar("T", bound=Ranked)


def best_first(rivals: Iterable[T]) -> list[T]:
    """Sort the rivals, the best first. Of equals, the earlier comes first."""
    return sorted(rivals, key=lambda rival: rival.sort_key, reverse=True)


def rankings(groups: Iterable[Group]) -> list[list[Group]]:
    """Return lists of settings with one metric, taxonomy and validation data, each best first."""
    tables: list[list[Group]] = []
    for group in sorted(groups, key=lambda group: -len(group.folds)):
        comparable = (
            table for table in tables if table[0].folds == group.folds and _covers(table[0], group)
        )
        if (rivals := next(comparable, None)) is None:
            tables.append(rivals := [])
        rivals.append(group)
    return list(map(best_first, tables))


def complete_rankings(groups: Iterable[Group]) -> list[list[Group]]:
    """Return the rankings that have a best setting, since they lack no fold that another has."""
    tables = rankings(groups)
    return [
        table
        for position, table in enumerate(tables)
        if not any(_covers(earlier[0], table[0]) for earlier in tables[:position])
    ]


def winners(groups: Iterable[Group]) -> list[Group]:
    """Return each system's best setting on each corpus, and any that is as good.

    Each system has its own, so that a baseline does not crowd out a trained model.
    """
    best_groups = []
    for ranking in complete_rankings(groups):
        best: dict[tuple[str, str], Group] = {}
        for group in ranking:
            leader = best.setdefault((group.record.axes["system"], group.data_version), group)
            if (leader.flaw, leader.validation_score) == (group.flaw, group.validation_score):
                best_groups.append(group)
    return best_groups


def _covers(group: Group, other_group: Group) -> bool:
    alike = (group.record.metric, group.record.taxonomy) == (
        other_group.record.metric,
        other_group.record.taxonomy,
    )
    return alike and group.folds >= other_group.folds
