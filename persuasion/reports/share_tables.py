"""This module tabulates an analysis. A table shows the main figures, and its CSV file has all."""

from collections.abc import Sequence

import numpy as np

from persuasion.analysis.findings import Breakdown, Findings, GroupShares, Record, flat_record
from persuasion.base.console import one_line
from persuasion.reports.document import Table
from persuasion.scoring.shares import more_to_halve

MOST_LABELS, MOST_GROUPS, MOST_DIFFERENCES, MOST_DISAGREEMENTS = 60, 24, 20, 20
LONGEST_TEXT = 300  # characters, in a table on the page


def percent(share: float | None, sign: str = "") -> str:
    return "-" if share is None else f"{100 * share:{sign}.1f}"


def percent_range(ends: Sequence[float], sign: str = "") -> str:
    return " to ".join(percent(end, sign) for end in ends)


def count_behind(difference: Record, prefix: str) -> str:
    """Say how many labelled texts have the label, on the side whose keys have this prefix."""
    return f"{round(difference[f'{prefix}positives'], 1):g} of {difference[f'{prefix}labelled']}"


def of_all(findings: Findings) -> Table:
    """Tabulate each label's share of the whole file."""
    whole, taxonomy = findings.whole, findings.taxonomy
    rows = []
    for label in _labels_in_order(findings):
        name = f"{label} (all kinds)" if taxonomy.children[label] else label
        rows.append([name, *_cells(whole, taxonomy.index[label])])
    name, title = ("shares", "Shares of all") if whole.shares else ("flagged", "Flagged, of all")
    title += f" {whole.texts:,} {findings.unit}s"
    table = Table(name, title, ["label", *_header(findings)], rows)
    table.records = _records(findings, [whole])
    if whole.shares and (more_labels := int(more_to_halve(whole.labelled, whole.texts).max())):
        sheets = "sheets" if findings.study and len(findings.study.sheets) > 1 else "sheet"
        table.notes = ["The last column is what the model alone would count. It is no estimate."]
        table.advice = [
            f"About {more_labels:,} more labels would halve the intervals: "
            f"persuasion sample, with -n {more_labels + int(whole.labelled.max())} "
            f"and the same {sheets}."
        ]
    if len(findings.judged) < len(taxonomy):
        table.notes.append("The model's other labels were not looked for, and have no share.")
    return table


def largest_groups(breakdown: Breakdown) -> list[GroupShares]:
    """Return as many groups as a page can show, in their order."""
    groups = breakdown.groups
    by_size = sorted(range(len(groups)), key=lambda number: -groups[number].texts)
    return [groups[number] for number in sorted(by_size[:MOST_GROUPS])]


def of_groups(findings: Findings, breakdown: Breakdown, name: str, title: str) -> Table:
    groups, index, largest = breakdown.groups, findings.taxonomy.index, largest_groups(breakdown)
    counts = [f"{findings.unit}s", *["labelled"] * bool(findings.whole.shares)]
    header = ["label", breakdown.by.name, *_header(findings), *counts]
    shown = list(findings.examples)[: max(1, 2 * MOST_GROUPS // len(largest))]
    rows = [
        [label, group.name, *_cells(group, index[label]), str(group.texts)]
        + [str(int(group.labelled[index[label]]))] * bool(group.shares)
        for label in shown
        for group in largest
    ]
    notes = [f"These are the {MOST_GROUPS} largest of {len(groups):,} groups."]
    notes = [*notes * (len(largest) < len(groups)), f"{name}.csv has every label and group."]
    table = Table(name, title, header, rows, notes, _records(findings, groups))
    table.legend = _unlike_the_whole(findings, breakdown)
    return table


def _unlike_the_whole(findings: Findings, breakdown: Breakdown) -> list[str]:
    """Say why the groups' shares do not add up to that of the whole, if they do not."""
    if not (whole := findings.whole.shares):
        return []
    values = np.array([group.shares.value for group in breakdown.groups if group.shares])
    sizes = np.array([[group.texts] for group in breakdown.groups]) * ~np.isnan(values)
    means = np.nansum(values * sizes, axis=0) / sizes.sum(axis=0).clip(1)
    gaps = np.nan_to_num(abs(means - whole.value))
    label = max(findings.examples, key=lambda label: gaps[findings.taxonomy.index[label]])
    if gaps[column := findings.taxonomy.index[label]] < 0.0005:
        return []
    return [
        "A group's share rests on its own labelled texts alone, and that of the whole file on all "
        "of them. So the groups' mean, weighted by their sizes, differs a little from the whole's "
        f"share, and most for {label}: {percent(means[column])}% against "
        f"{percent(whole.value[column])}%. For the whole file, cite the whole's."
    ]


def compared(findings: Findings, breakdown: Breakdown) -> list[Record]:
    """Return the differences in the labels under study, the clearest first."""
    labels = set(findings.chosen or findings.leading)
    records = (record for record in findings.differences_in(breakdown) if record["label"] in labels)
    return sorted(records, key=lambda record: min(-record["interval"][0], record["interval"][1]))


def of_differences(findings: Findings, breakdown: Breakdown, name: str) -> Table:
    records = compared(findings, breakdown)
    clear = [record for record in records if record["clear"]]
    rows = [
        [
            record["label"],
            ", ".join(record["group"].values()),
            count_behind(record, ""),
            ", ".join(record["other"].values()),
            count_behind(record, "other_"),
            percent(record["difference"], "+"),
            percent_range(record["interval"], "+"),
        ]
        for record in clear[:MOST_DIFFERENCES] or records[:3]
    ]
    count = f"{len(clear) or 'none'} of {len(records):,} {'is' if len(clear) < 2 else 'are'}"
    title = f"Differences by {breakdown.by.name}: {count} clear"
    header = ["label", "group", "its count", "compared with", "their count"]
    table = Table(name, title, [*header, "difference, points", "interval"], rows)
    table.legend = [
        "A count says how many labelled texts have the label. A difference is clear if its "
        "interval leaves out 0. The intervals are widened to hold all together in 95 of 100 "
        "samples."
    ]
    table.advice = ["To narrow them, compare less: name labels with --label."] * (
        not findings.chosen
    )
    table.notes = [*["These are the nearest to clear."] * (not clear), f"{name}.csv has them all."]
    table.records = list(map(flat_record, findings.differences_in(breakdown)))
    return table


def of_agreement(findings: Findings) -> Table:
    by_label, rows = {record["label"]: record for record in findings.agreement}, []
    for record in filter(None, map(by_label.get, _labels_in_order(findings))):
        figures = ["-", "-"]
        if record["alpha"] is not None:
            figures = [f"{record['alpha']:.2f}", "{:.2f} to {:.2f}".format(*record["interval"])]
        counts = (str(record[key]) for key in ("texts", "given_by_all", "disagreements"))
        rows.append([record["label"], *figures, *counts])
    header = ["label", "alpha", "95% interval", "shared texts", "given by all", "disputed"]
    table = Table("agreement", "How far the coders agree", header, rows)
    table.legend = [
        "Krippendorff's alpha is 1 for full agreement, and 0 for that of chance. A label that "
        "nobody gave to a shared text has none."
    ]
    table.records = list(map(flat_record, findings.agreement))
    return table


def of_disagreements(findings: Findings) -> Table:
    records = findings.disagreements
    rows = [
        [record["id"], record["label"]]
        + [", ".join(record[side]) for side in ("given_by", "not_given_by")]
        + [one_line(" ".join(record["text"].split()), LONGEST_TEXT)]
        for record in records[:MOST_DISAGREEMENTS]
    ]
    header = ["id", "label", "given by", "not by", "text"]
    notes = [f"disagreements.csv has all {len(records):,}, each with its whole text."]
    table = Table("disagreements", "Where the coders disagree", header, rows, notes, records)
    table.excerpt = table.cut(range(len(rows)), range(4))  # LaTeX lacks most of posts' signs
    return table


def of_quality(findings: Findings) -> Table:
    by_label = {record["label"]: record for record in findings.quality}
    rows = []
    for label in _labels_in_order(findings):
        if (record := by_label[label])["gold"] or record["flagged"]:
            scores = (record[key] for key in ("precision", "recall", "f1", "auc"))
            cells = ("-" if score is None else f"{score:.2f}" for score in scores)
            rows.append([label, str(record["gold"]), *cells, percent(record.get("narrower_by"))])
    header = ["label", "in the sample", "P", "R", "F1", "AUC", "narrower, %"]
    notes = [
        "P is the share of its flags that were right, and R that of your labels which it found. An "
        "AUC of 0.5 is chance. With under ten texts of a label, these figures say little.",
        "The last column is how much narrower the model made the interval than the sample alone.",
        *["A text on which the coders are evenly split counts in none of them."]
        * bool(findings.disagreements),
    ]
    title = "How good the model is on these texts"
    return Table("quality", title, header, rows, notes, findings.quality)


def _cells(group: GroupShares, column: int) -> list[str]:
    flagged = percent(group.flagged[column] if group.read else None)
    if not group.shares:
        return [flagged]
    value, *ends = (values[column] for values in group.shares)
    if not group.labelled[column]:
        return ["-", "not labelled", flagged]
    return [percent(value), percent_range(ends), flagged]


def _header(findings: Findings) -> list[str]:
    return ["share, %", "95% interval", "flagged, %"] if findings.whole.shares else ["flagged, %"]


def _records(findings: Findings, groups: Sequence[GroupShares]) -> list[Record]:
    records = []
    for group in groups:
        flagged = list(findings.flagged_in(group))
        estimates = findings.shares_in(group) if group.shares else flagged
        records += [
            flat_record(estimate | count)
            for estimate, count in zip(estimates, flagged, strict=True)
        ]
    return records


def _labels_in_order(findings: Findings) -> list[str]:
    return list(dict.fromkeys([*findings.leading, *findings.judged]))[:MOST_LABELS]
