"""The report of an analysis. Its page has the main figures, and its CSV files have them all."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from persuasion.analysis.dates import NO_DATE
from persuasion.analysis.findings import Breakdown, Findings, GroupShares, Record, flat
from persuasion.base.console import one_line, plain_table
from persuasion.inference.marking import segments
from persuasion.inference.prediction import EXPLANATION
from persuasion.reports import share_plots
from persuasion.reports.document import Block, Document, Panels, Prose, Quote, Quotes, Table
from persuasion.reports.report_folder import write_report
from persuasion.scoring.shares import more_to_halve

MOST_LABELS, MOST_PLOTTED, MOST_GROUPS, MOST_DIFFERENCES = 60, 20, 24, 20
ONLY_FLAGGED = (
    "These figures only count what the model flagged. They are not the labels' shares, which may "
    "be far higher or lower. For those, label a sample: see `persuasion sample`."
)
METHOD = (
    "Each share is the sample's, moved by how far the model's scores of all {unit}s differ from "
    "its scores of the sample. That is prediction-powered inference (PPI++; Angelopoulos et "
    "al., 2023). It holds for a poor model too, which only makes the intervals wider.",
    "An interval covers the share of this file's {unit}s, as your labeller would label them, in "
    "95 of 100 random samples. It does not cover a labeller's mistakes, or texts outside the file.",
)


def write_findings(findings: Findings, folder: Path | str, overwrite: bool = False) -> Path:
    """Write a report as HTML, with its tables as CSV and LaTeX. It gives the path of the page."""
    write_report(
        document_of(findings), Path(folder), overwrite, command="analyse", inputs=findings.inputs
    )
    return Path(folder) / "report.html"


def document_of(found: Findings) -> Document:
    whole, index = found.whole, found.taxonomy.index
    leading = {label: index[label] for label in found.leading[:MOST_PLOTTED]}
    title = (
        "Each label's share, with its 95% interval" if whole.shares else "What the model flagged"
    )
    blocks: list[Block] = [
        Prose("What was analysed", [_summary(found), *found.notes]),
        share_plots.of_labels("labels", title, whole, leading, _axis(found)),
        _overall(found),
    ]
    for number, breakdown in enumerate(found.breakdowns, 1):
        blocks += _by_group(found, breakdown, _file_name("by", number, breakdown.by.name))
    if whole.shares:
        blocks.append(_quality(found))
    if any(found.examples.values()):
        blocks.append(_examples(found))
    if whole.shares:
        blocks.append(Prose("Method", [one.format(unit=found.unit) for one in METHOD]))
    warnings = found.warnings if whole.shares else [ONLY_FLAGGED, *found.warnings]
    return Document(f"Analysis of {Path(found.file).name}", warnings, blocks)


def for_the_terminal(found: Findings) -> str:
    tables = [_overall(found)]
    tables += [_differences(found, one, "") for one in found.breakdowns if one.differences]
    parts = [_summary(found)]
    for table in tables:
        rows = [[one_line(cell, 50) for cell in row] for row in table.rows]
        parts.append(f"{one_line(table.title, 200)}\n{plain_table(table.header, rows)}")
    parts += [*(table.notes[0] for table in tables[1:2]), *tables[0].notes[1:]]
    return "\n\n".join(parts if found.whole.shares else [*parts, ONLY_FLAGGED])


def _file_name(start: str, number: int, name: str) -> str:
    """The number keeps it unique, and LaTeX takes only plain letters."""
    return "-".join([start, str(number), *re.findall("[a-z0-9]+", name.lower()[:30])])


def _summary(found: Findings) -> str:
    labelled = (
        f" You labelled {int(found.whole.labelled.max()):,} of them." if found.whole.shares else ""
    )
    texts = f"{found.whole.texts:,} {found.unit}s"
    return f"{found.file} has {texts}.{labelled} The model is {found.model}."


def _axis(found: Findings) -> str:
    return f"share of the {found.unit}s" if found.whole.shares else f"{found.unit}s flagged"


def _percent(share: float | None, sign: str = "") -> str:
    return "-" if share is None else f"{100 * share:{sign}.1f}"


def _range(low: float, high: float, sign: str = "") -> str:
    return f"{_percent(low, sign)} to {_percent(high, sign)}"


def _cells(group: GroupShares, column: int) -> list[str]:
    flagged = _percent(group.flagged[column] if group.read else None)
    if not group.shares:
        return [flagged]
    value, low, high = (one[column] for one in group.shares)
    if not group.labelled[column]:
        return ["-", "not labelled", flagged]
    return [_percent(value), _range(low, high), flagged]


def _header(found: Findings) -> list[str]:
    return ["share, %", "95% interval", "flagged, %"] if found.whole.shares else ["flagged, %"]


def _records(found: Findings, groups: Sequence[GroupShares]) -> list[Record]:
    records = []
    for group in groups:
        flagged = list(found.flagged_in(group))
        own = found.shares_in(group) if group.shares else flagged
        records += [flat(first | second) for first, second in zip(own, flagged, strict=True)]
    return records


def _in_order(found: Findings) -> list[str]:
    inner = (label for label in found.taxonomy.labels if found.taxonomy.children[label])
    return [*found.leading, *inner][:MOST_LABELS]


def _overall(found: Findings) -> Table:
    whole, taxonomy = found.whole, found.taxonomy
    rows = [
        [
            label + " (all kinds)" * bool(taxonomy.children[label]),
            *_cells(whole, taxonomy.index[label]),
        ]
        for label in _in_order(found)
    ]
    name, title = ("shares", "Shares of all") if whole.shares else ("flagged", "Flagged, of all")
    table = Table(name, f"{title} {whole.texts:,} {found.unit}s", ["label", *_header(found)], rows)
    table.records = _records(found, [whole])
    if whole.shares and (more := int(more_to_halve(whole.labelled, whole.texts).max())):
        table.notes = [
            "The last column is what the model alone would count. It is no estimate.",
            f"About {more:,} more labels would halve the intervals: "
            f"persuasion sample, with -n {more + int(whole.labelled.max())} and the same sheet.",
        ]
    return table


def _by_group(found: Findings, breakdown: Breakdown, name: str) -> Iterator[Block]:
    by, groups, index = breakdown.by, breakdown.groups, found.taxonomy.index
    title = f"By {by.unit} of {by.name}" if by.unit else f"By {by.name}"
    sizes = sorted(range(len(groups)), key=lambda at: -groups[at].texts)
    shown, notes = [groups[at] for at in sorted(sizes[:MOST_GROUPS])], []
    if len(shown) < len(groups):
        notes.append(f"These are the {MOST_GROUPS} largest of {len(groups):,} groups.")
    periods = [one for one in groups if one.name != NO_DATE] if by.unit else []
    draw = share_plots.over_time if len(periods) > 1 else share_plots.of_groups
    figures = [
        draw(
            _file_name(name, number, label),
            label,
            index[label],
            periods if len(periods) > 1 else shown,
            _axis(found),
        )
        for number, label in enumerate(found.examples, 1)
    ]
    bars = ["A bar is a 95% interval. Without a dot, no text there is labelled."]
    yield Panels(title, figures, bars if found.whole.shares else [])
    counts = [f"{found.unit}s", *["labelled"] * bool(found.whole.shares)]
    header = ["label", by.name, *_header(found), *counts]
    rows = [
        [label, group.name, *_cells(group, index[label]), str(group.texts)]
        + [str(int(group.labelled[index[label]]))] * bool(group.shares)
        for label in list(found.examples)[: max(1, 2 * MOST_GROUPS // len(shown))]
        for group in shown
    ]
    notes.append(f"{name}.csv has every label and group.")
    yield Table(name, f"{title}, in figures", header, rows, notes, _records(found, groups))
    if breakdown.differences:
        yield _differences(found, breakdown, f"{name}-differences")


def _differences(found: Findings, breakdown: Breakdown, name: str) -> Table:
    every, leaves = (
        list(found.differences_in(breakdown)),
        set(found.chosen or found.taxonomy.leaves),
    )
    own = [one for one in every if one["label"] in leaves]

    def clearance(record: Record) -> float:
        return float(max(record["interval"][0], -record["interval"][1]))

    clear = sorted((one for one in own if one["clear"]), key=clearance, reverse=True)
    rows = [
        [
            one["label"],
            *(", ".join(one[side].values()) for side in ("group", "other")),
            _percent(one["difference"], "+"),
            _range(one["interval"][0], one["interval"][1], "+"),
        ]
        for one in (clear or sorted(own, key=clearance, reverse=True)[:3])[:MOST_DIFFERENCES]
    ]
    title = f"Differences by {breakdown.by.name}: {len(clear) or 'none'} of {len(own):,} are clear"
    notes = [
        "A difference is clear if its interval leaves out 0. The intervals are widened to hold all "
        "together in 95 of 100 samples. To narrow them, compare less: name labels with --label.",
        *(["These are the nearest to it."] if not clear else []),
        f"{name}.csv has them all.",
    ]
    header = ["label", "group", "compared with", "difference, points", "interval"]
    return Table(name, title, header, rows, notes, list(map(flat, every)))


def _quality(found: Findings) -> Table:
    by_label = {one["label"]: one for one in found.quality}
    rows = [
        [label, str(one["gold"])]
        + [
            "-" if one[key] is None else f"{one[key]:.2f}"
            for key in ("precision", "recall", "f1", "auc")
        ]
        + [_percent(one.get("narrower_by"))]
        for label in _in_order(found)
        if (one := by_label[label])["gold"] or one["flagged"]
    ]
    header = ["label", "in the sample", "P", "R", "F1", "AUC", "narrower, %"]
    notes = [
        "P is the share of its flags that were right, and R that of your labels which it found. An "
        "AUC of 0.5 is chance. With under ten texts of a label, these figures say little.",
        "The last column is how much narrower the model made the interval than the sample alone.",
    ]
    return Table(
        "quality", "How good the model is on these texts", header, rows, notes, found.quality
    )


def _examples(found: Findings) -> Quotes:
    quotes: dict[str, list[Quote]] = {}
    notes = ["These are the texts that the model is surest of. Nobody has checked them."]
    for label, own in found.examples.items():
        for example, said in own:
            spans = [span for span in said.spans or () if span.label == label]
            runs = groupby(segments(example.text, spans), lambda pair: bool(pair[1]))
            pieces = [("".join(piece for piece, _ in run), on) for on, run in runs]
            about = f"id {example.id}, score {said.probabilities[label]:.2f}"
            quotes.setdefault(label, []).append(Quote(about, pieces))
            if said.evidence == EXPLANATION:
                notes[1:] = ["Marked are the words without which its score falls."]
    return Quotes("Examples", quotes, notes)
