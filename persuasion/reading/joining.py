"""This module joins the rows that are one example: a row for each label, or for each annotator."""

from collections.abc import Callable, Sequence

from persuasion.data.examples import Labels
from persuasion.reading.data_file import BadCell
from persuasion.reading.labels.cells import Votes, added
from persuasion.reading.labels.marks import spans_of
from persuasion.reading.layouts.record_stream import disagreement

Entry = tuple[str, str, Votes | None]  # a row's id, text and votes, before those become labels


def grouped(entries: Sequence[Entry], by_text: bool) -> list[list[Entry]]:
    """Group the rows by id and text, since an id alone may be that of a whole document."""
    groups: dict[tuple[str, str], list[Entry]] = {}
    for entry in entries:
        row_id, text, _ = entry
        groups.setdefault(("" if by_text else row_id, text), []).append(entry)
    return list(groups.values())


def differ(group: Sequence[Entry]) -> bool:
    """Return whether the rows have different labels."""
    return len({frozenset(votes or ()) for _, _, votes in group}) > 1


def add_to_each_other(group: Sequence[Entry]) -> bool:
    """Return whether the rows are parts of one answer, and no mere copies."""
    return differ(group) or (len(group) > 1 and any(spans_of(votes) for _, _, votes in group))


def joined(group: Sequence[Entry], must_agree: bool) -> Entry:
    """Return one entry with the votes of all the rows."""
    row_id, text, _ = group[0]
    if must_agree and differ(group):
        raise disagreement(text or row_id)
    return row_id, text, added(votes or {} for _, _, votes in group)


class VoteCounter:
    """A vote counter turns votes into labels, and says afterwards what the threshold did."""

    def __init__(self, threshold: float) -> None:
        self.threshold, self.given, self.short = threshold, 0, 0
        self.whole, self.most = True, 0.0

    def __call__(self, votes: Votes) -> Labels:
        labels = tuple(label for label, number in votes.items() if number >= self.threshold)
        self.given, self.short = self.given + len(labels), self.short + len(votes) - len(labels)
        self.whole = self.whole and all(number.is_integer() for number in votes.values())
        self.most = max([self.most, *votes.values()])
        return labels

    def review(self, note: Callable[[str], None]) -> None:
        setting = f"`label_threshold` is {self.threshold:g}"
        if self.short and not self.given:
            raise BadCell(
                f"{setting}, and no label has more than {self.most:g}. Lower it, "
                "or set `label_column` to the columns with the votes."
            )
        if self.threshold < 1 < self.most and self.whole:
            raise BadCell(f"{setting}, but these are counts of votes. Give a whole number.")
        note(f"{setting}: {self.given:,} labels reach it, and {self.short:,} do not.")
