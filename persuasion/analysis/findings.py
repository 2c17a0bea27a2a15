"""What an analysis found, as plain values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from persuasion.analysis.grouping import Grouping
from persuasion.data.examples import Example
from persuasion.data.taxonomy import Taxonomy
from persuasion.inference.prediction import Prediction
from persuasion.scoring.scores import Floats
from persuasion.scoring.shares import Shares, more_to_halve

if TYPE_CHECKING:
    import pandas as pd

Record = dict[str, Any]


class GroupShares(NamedTuple):
    """Some of a file's texts. Each array has one figure for each label."""

    values: Mapping[str, str]  # by column; none for the whole file
    texts: int
    read: int  # by the model
    flagged: Floats  # as a share of those
    labelled: Floats  # texts of the sample
    shares: Shares | None  # NaN for a label that was judged in none of them

    @property
    def name(self) -> str:
        return ", ".join(self.values.values()) or "all"


class Difference(NamedTuple):
    """The first group's shares less the other's. All intervals of an analysis hold together."""

    group: Mapping[str, str]
    other: Mapping[str, str]
    shares: Shares


class Breakdown(NamedTuple):
    by: Grouping
    groups: list[GroupShares]
    differences: list[Difference]


@dataclass
class Findings:
    """The shares of a file's labels. Without a labelled sample, only what the model flagged."""

    file: str
    model: str
    unit: str  # "text" or "passage"
    taxonomy: Taxonomy
    whole: GroupShares
    breakdowns: list[Breakdown]
    quality: list[Record] = field(default_factory=list)  # of the model on the sample, by label
    examples: dict[str, list[tuple[Example, Prediction]]] = field(default_factory=dict)
    chosen: Sequence[str] = ()  # the labels that were asked for
    warnings: list[str] = field(default_factory=list)  # why the figures may be wrong
    notes: list[str] = field(default_factory=list)
    inputs: Sequence[Path] = ()  # which no report may replace

    @property
    def groups(self) -> list[GroupShares]:
        return [self.whole, *(group for one in self.breakdowns for group in one.groups)]

    @property
    def leading(self) -> list[str]:
        """The leaves, the most frequent first."""
        values = self.whole.shares.value if self.whole.shares else self.whole.flagged
        values = np.nan_to_num(values, nan=-1)
        return sorted(self.taxonomy.leaves, key=lambda leaf: -values[self.taxonomy.index[leaf]])

    def to_dict(self) -> dict[str, Any]:
        """As `persuasion analyse --json` prints it."""
        flagged = [record for group in self.groups for record in self.flagged_in(group)]
        found = {"texts": self.whole.texts, "unit": self.unit, "flagged": flagged}
        if self.whole.shares:
            shares = [record for group in self.groups for record in self.shares_in(group)]
            differences = [r for one in self.breakdowns for r in self.differences_in(one)]
            found = {"shares": shares, "differences": differences, "quality": self.quality} | found
        return found | {"warnings": self.warnings, "notes": self.notes}

    def to_frame(self) -> "pd.DataFrame":
        """A row for each group and label. In the rows of the whole file, the groups are empty."""
        import pandas as pd

        of_one = self.shares_in if self.whole.shares else self.flagged_in
        columns = dict.fromkeys(name for one in self.breakdowns for name in one.by.columns)
        return pd.DataFrame(flat(record, columns) for one in self.groups for record in of_one(one))

    def flagged_in(self, group: GroupShares) -> Iterator[Record]:
        for label, flagged in zip(self.taxonomy.labels, group.flagged.tolist(), strict=True):
            figures = {"flagged": flagged if group.read else None, "read": group.read}
            yield {"group": dict(group.values), "label": label, **figures}

    def shares_in(self, group: GroupShares) -> Iterator[Record]:
        assert group.shares
        more = more_to_halve(group.labelled, group.texts)
        each = zip(self.taxonomy.labels, _listed(group.shares), group.labelled, more, strict=True)
        for label, (share, *interval), labelled, further in each:
            yield {
                "group": dict(group.values),
                "label": label,
                "share": share if labelled else None,
                "interval": interval,
                "texts": group.texts,
                "labelled": int(labelled),
                "more_to_halve": int(further) if labelled else None,
            }

    def differences_in(self, breakdown: Breakdown) -> Iterator[Record]:
        for group, other, shares in breakdown.differences:
            for label, (value, *ends) in zip(self.taxonomy.labels, _listed(shares), strict=True):
                pair = {"group": dict(group), "other": dict(other)}
                if not np.isnan(value):
                    figures = {
                        "difference": value,
                        "interval": ends,
                        "clear": ends[0] * ends[1] > 0,
                    }
                    yield pair | {"label": label, **figures}


def flat(record: Record, columns: Any = ()) -> Record:
    """For a table: a column for each of a group's values, and for each end of an interval."""
    values = dict.fromkeys(columns) | record["group"]
    found = {
        f"{key} (group)" if key in (*record, "low", "high") else key: one
        for key, one in values.items()
    }
    for key, value in record.items():
        if key == "interval":
            found["low"], found["high"] = value
        elif key != "group":
            found[key] = ", ".join(value.values()) if key == "other" else value
    return found


def _listed(shares: Shares) -> list[list[float]]:
    return np.stack(shares, axis=1).tolist()
