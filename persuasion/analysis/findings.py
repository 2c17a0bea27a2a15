"""This module holds what an analysis found, as plain values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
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
    """Group shares are the figures of some of a file's texts, with one for each label."""

    values: Mapping[str, str]  # by column; none for the whole file
    texts: int
    read: int  # by the model
    flagged: Floats  # as a share of those
    labelled: Floats  # texts of the sample
    shares: Shares | None  # NaN for a label that was judged in none of them
    positives: Floats  # labelled texts that have the label; half a text, if coders disagree

    @property
    def name(self) -> str:
        return ", ".join(self.values.values()) or "all"


class Difference(NamedTuple):
    """A difference is one group's shares less another's.

    The intervals of all differences in an analysis hold together.
    """

    group: Mapping[str, str]
    other: Mapping[str, str]
    shares: Shares
    sides: tuple[GroupShares, GroupShares]


class Breakdown(NamedTuple):
    """A breakdown holds the groups of one entry of `by`, and the differences between them."""

    by: Grouping
    groups: list[GroupShares]
    differences: list[Difference]


class LabelledSheet(NamedTuple):
    """A labelled sheet is one coder's part of the sample, as a report names it."""

    path: str
    texts: int  # that were labelled
    sha256: str | None


class Study(NamedTuple):
    """A study says how a sample was labelled and weighted, for the report's method."""

    sheets: list[LabelledSheet]
    shared: int  # texts that two coders or more have labelled
    rule: str | None  # how their disagreements counted
    strata: str | None  # the columns by which the sample is weighted
    uses_model: bool  # whether the model's scores corrected the shares


@dataclass
class Findings:
    """Findings hold the shares of a file's labels, as `estimate_shares` gives them.

    Without a labelled sample, they hold only what the model flagged. `to_frame` and `to_dict`
    give the figures with their labels' names.

    Attributes:
        file: The name of the file that was analysed.
        model: The model's title.
        unit: What was counted: `"text"`, or for documents `"passage"`.
        taxonomy: The model's labels. Each array has a figure for each of its `labels`, in order.
        whole: The figures of the whole file. They are its number of `texts`, how many the model
            `read`, the share of those that it `flagged`, the number `labelled`, the `positives`
            among those, and the `shares` as arrays of `value`, `low` and `high`. Without a sample,
            `shares` is None.
        breakdowns: For each entry of `by`, its `groups`, which are like `whole`, and the
            `differences` between them.
        quality: For each label, a record of the model's precision, recall, F1 and AUC on the
            sample.
        agreement: For each label that several coders judged, a record of Krippendorff's `alpha`,
            its `interval`, and the `texts` behind it. Alpha is None if no coder gave the label.
        disagreements: A record for each text and label on which the coders disagree.
        study: The `sheets` of the sample, and how it was weighted. It is None without a sample.
        examples: By label, the texts that the model is surest of, each with its prediction.
        coded_examples: By label, some texts of the sample that the coders gave it.
        command: The command or the call that gives these findings.
        chosen: The labels that were asked for, if any were.
        warnings: Reasons why the figures may be wrong.
        notes: Remarks on how the file and the sample were read and weighted.
        inputs: The files that were read, which no report may replace.

    Examples:
        >>> from pathlib import Path
        >>> import persuasion
        >>> run = persuasion.run(persuasion.compose("data=demo", "system=tfidf", "tracking=false"))
        >>> rows = ["party,text", "red,They are all liars", "red,It may rain", "blue,Vote for us"]
        >>> _ = Path("posts.csv").write_text("\\n".join(rows))
        >>> findings = persuasion.estimate_shares(run.path, "posts.csv", by=["party"])
        >>> [(group.name, group.texts) for group in findings.groups]
        [('all', 3), ('blue', 1), ('red', 2)]
        >>> list(findings.to_frame().columns)
        ['party', 'label', 'flagged', 'read']
    """

    file: str
    model: str
    unit: str
    taxonomy: Taxonomy
    whole: GroupShares
    breakdowns: list[Breakdown]
    quality: list[Record] = field(default_factory=list)
    examples: dict[str, list[tuple[Example, Prediction]]] = field(default_factory=dict)
    chosen: Sequence[str] = ()
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    inputs: Sequence[Path] = ()
    agreement: list[Record] = field(default_factory=list)
    disagreements: list[Record] = field(default_factory=list)
    study: Study | None = None
    coded_examples: dict[str, list[Example]] = field(default_factory=dict)
    command: str = ""

    @property
    def groups(self) -> list[GroupShares]:
        """The groups are the whole file, and then those of every breakdown."""
        return [self.whole, *(group for breakdown in self.breakdowns for group in breakdown.groups)]

    @property
    def leading(self) -> list[str]:
        """These are the most specific labels that were judged, the most frequent first."""
        values = self.whole.shares.value if self.whole.shares else self.whole.flagged
        labels = self.taxonomy.most_specific(self.judged)
        return sorted(labels, key=lambda label: -values[self.taxonomy.index[label]])

    @property
    def judged(self) -> list[str]:
        """The judged labels are those that have a share, or all if there is no sample."""
        counts = zip(self.taxonomy.labels, self.whole.labelled, strict=True)
        return [label for label, labelled in counts if labelled or not self.whole.shares]

    def to_dict(self) -> dict[str, Any]:
        """Return the findings as plain data, as `persuasion analyse --json` prints them.

        Returns:
            A dict of `texts`, `unit`, `flagged`, `warnings` and `notes`. With a labelled sample
            it also has `shares`, `differences`, `quality`, `agreement` and `disagreements`. Those
            and `flagged` are lists of records.
        """
        flagged = [record for group in self.groups for record in self.flagged_in(group)]
        figures = {"texts": self.whole.texts, "unit": self.unit, "flagged": flagged}
        if self.whole.shares:
            shares = [record for group in self.groups for record in self.shares_in(group)]
            differences = list(chain(*map(self.differences_in, self.breakdowns)))
            estimates = {"shares": shares, "differences": differences, "quality": self.quality}
            coding = {"agreement": self.agreement, "disagreements": self.disagreements}
            figures = estimates | coding | figures
        return figures | {"warnings": self.warnings, "notes": self.notes}

    def to_frame(self) -> "pd.DataFrame":
        """Return a pandas table with a row for each group and label.

        Returns:
            A column for each column of `by`, which is empty in the rows of the whole file, and
            `label`. With a labelled sample, `share`, `low`, `high`, `texts`, `labelled` and
            `more_to_halve` follow. Without one, `flagged` and `read` do.
        """
        import pandas as pd

        records_of = self.shares_in if self.whole.shares else self.flagged_in
        columns = [name for breakdown in self.breakdowns for name in breakdown.by.columns]
        records = (record for group in self.groups for record in records_of(group))
        return pd.DataFrame(flat_record(record, columns) for record in records)

    def flagged_in(self, group: GroupShares) -> Iterator[Record]:
        for label, flagged in zip(self.taxonomy.labels, group.flagged.tolist(), strict=True):
            figures = {"flagged": flagged if group.read else None, "read": group.read}
            yield {"group": dict(group.values), "label": label, **figures}

    def shares_in(self, group: GroupShares) -> Iterator[Record]:
        assert group.shares
        more_labels = more_to_halve(group.labelled, group.texts)
        labels, intervals = self.taxonomy.labels, _by_label(group.shares)
        by_label = zip(labels, intervals, group.labelled, more_labels, strict=True)
        for label, (share, *interval), labelled, further in by_label:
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
        for group, other_group, shares, (first, second) in breakdown.differences:
            for column, (value, *ends) in enumerate(_by_label(shares)):
                if not np.isnan(value):
                    yield {
                        "group": dict(group),
                        "other": dict(other_group),
                        "label": self.taxonomy.labels[column],
                        "difference": value,
                        "interval": ends,
                        "clear": ends[0] * ends[1] > 0,
                        **_counts(first, column, ""),
                        **_counts(second, column, "other_"),
                    }


def flat_record(record: Record, columns: Any = ()) -> Record:
    """Flatten a record for a table, with a column for each group value and interval end."""
    row = {}
    for key, value in (dict.fromkeys(columns) | record.get("group", {})).items():
        row[f"{key} (group)" if key in (*record, "low", "high") else key] = value
    for key, value in record.items():
        if key == "interval":
            row["low"], row["high"] = value or (None, None)
        elif key != "group":
            row[key] = ", ".join(value.values()) if key == "other" else value
    return row


def _counts(side: GroupShares, column: int, prefix: str) -> Record:
    assert side.shares
    return {
        f"{prefix}share": float(side.shares.value[column]),
        f"{prefix}positives": float(side.positives[column]),
        f"{prefix}labelled": int(side.labelled[column]),
        f"{prefix}texts": side.texts,
    }


def _by_label(shares: Shares) -> list[list[float]]:
    return np.stack(shares, axis=1).tolist()
