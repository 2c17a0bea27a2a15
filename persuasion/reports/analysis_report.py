"""This module reports an analysis. The page has the main figures, and the CSV files have all."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from persuasion.analysis.dates import NO_DATE
from persuasion.analysis.findings import Breakdown, Findings, GroupShares, Record, flat_record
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
    """Write the report of an analysis, as `persuasion analyse` does.

    The folder gets `report.html`, which is self-contained, `report.md` and `report.tex`. Each
    table is there as CSV and LaTeX too, and each figure as PNG and PDF.

    Args:
        findings: What `estimate_shares` returned.
        folder: Where to write. It is made if need be. An earlier report there is replaced, and
            other files stay.
        overwrite: Whether to replace files of the same names that you made or changed.

    Returns:
        The path of `report.html`.

    Raises:
        UserError: If the report would replace the analysed file or its sheet, or, without
            `overwrite`, another file of yours. Nothing is written then.

    Examples:
        >>> from pathlib import Path
        >>> import persuasion
        >>> run = persuasion.run(persuasion.compose("data=demo", "system=tfidf", "tracking=false"))
        >>> _ = Path("posts.txt").write_text("They are all liars\\nIt may rain today\\n")
        >>> findings = persuasion.estimate_shares(run.path, "posts.txt")
        >>> print(persuasion.write_findings(findings, "report"))
        report/report.html
        >>> sorted(path.name for path in Path("report").glob("*.csv"))
        ['flagged.csv']
    """
    folder = Path(folder)
    write_report(_document(findings), folder, overwrite, command="analyse", inputs=findings.inputs)
    return folder / "report.html"


def _document(findings: Findings) -> Document:
    whole, index = findings.whole, findings.taxonomy.index
    leading = {label: index[label] for label in findings.leading[:MOST_PLOTTED]}
    title = "What the model flagged"
    if whole.shares:
        title = "Each label's share, with its 95% interval"
    blocks: list[Block] = [
        Prose("What was analysed", [_summary(findings), *findings.notes]),
        share_plots.of_labels("labels", title, whole, leading, _axis(findings)),
        _overall(findings),
    ]
    for number, breakdown in enumerate(findings.breakdowns, 1):
        blocks += _by_group(findings, breakdown, _file_name("by", number, breakdown.by.name))
    if whole.shares:
        blocks.append(_quality(findings))
    if any(findings.examples.values()):
        blocks.append(_examples(findings))
    if whole.shares:
        blocks.append(Prose("Method", [text.format(unit=findings.unit) for text in METHOD]))
    warnings = findings.warnings if whole.shares else [ONLY_FLAGGED, *findings.warnings]
    return Document(f"Analysis of {Path(findings.file).name}", warnings, blocks)


def for_the_terminal(findings: Findings) -> str:
    """Return the overall shares and the differences as plain text."""
    tables = [_overall(findings)]
    tables += [
        _differences(findings, breakdown, "")
        for breakdown in findings.breakdowns
        if breakdown.differences
    ]
    parts = [_summary(findings)]
    for table in tables:
        rows = [[one_line(cell, 50) for cell in row] for row in table.rows]
        parts.append(f"{one_line(table.title, 200)}\n{plain_table(table.header, rows)}")
    overall, *differences = tables
    parts += differences[0].notes[:1] if differences else []  # it holds for them all
    parts += overall.notes[1:]
    return "\n\n".join(parts if findings.whole.shares else [*parts, ONLY_FLAGGED])


def _file_name(start: str, number: int, name: str) -> str:
    """Name a table's or figure's files. The number is unique, and LaTeX needs plain letters."""
    return "-".join([start, str(number), *re.findall("[a-z0-9]+", name.lower()[:30])])


def _summary(findings: Findings) -> str:
    whole = findings.whole
    labelled = f" You labelled {int(whole.labelled.max()):,} of them." if whole.shares else ""
    texts = f"{whole.texts:,} {findings.unit}s"
    return f"{findings.file} has {texts}.{labelled} The model is {findings.model}."


def _axis(findings: Findings) -> str:
    units = f"{findings.unit}s"
    return f"share of the {units}" if findings.whole.shares else f"{units} flagged"


def _percent(share: float | None, sign: str = "") -> str:
    return "-" if share is None else f"{100 * share:{sign}.1f}"


def _range(low: float, high: float, sign: str = "") -> str:
    return f"{_percent(low, sign)} to {_percent(high, sign)}"


def _cells(group: GroupShares, column: int) -> list[str]:
    flagged = _percent(group.flagged[column] if group.read else None)
    if not group.shares:
        return [flagged]
    value, low, high = (values[column] for values in group.shares)
    if not group.labelled[column]:
        return ["-", "not labelled", flagged]
    return [_percent(value), _range(low, high), flagged]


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
    inner = (label for label in findings.taxonomy.labels if findings.taxonomy.children[label])
    return [*findings.leading, *inner][:MOST_LABELS]


def _overall(findings: Findings) -> Table:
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
        table.notes = [
            "The last column is what the model alone would count. It is no estimate.",
            f"About {more_labels:,} more labels would halve the intervals: "
            f"persuasion sample, with -n {more_labels + int(whole.labelled.max())} "
            "and the same sheet.",
        ]
    return table


def _by_group(findings: Findings, breakdown: Breakdown, name: str) -> Iterator[Block]:
    by, groups, index = breakdown.by, breakdown.groups, findings.taxonomy.index
    title = f"By {by.unit} of {by.name}" if by.unit else f"By {by.name}"
    sizes = sorted(range(len(groups)), key=lambda number: -groups[number].texts)
    largest, notes = [groups[number] for number in sorted(sizes[:MOST_GROUPS])], []
    if len(largest) < len(groups):
        notes.append(f"These are the {MOST_GROUPS} largest of {len(groups):,} groups.")
    periods = [group for group in groups if group.name != NO_DATE] if by.unit else []
    draw, plotted = share_plots.of_groups, largest
    if len(periods) > 1:
        draw, plotted = share_plots.over_time, periods
    figures = [
        draw(_file_name(name, number, label), label, index[label], plotted, _axis(findings))
        for number, label in enumerate(findings.examples, 1)
    ]
    bars = ["A bar is a 95% interval. Without a dot, no text there is labelled."]
    yield Panels(title, figures, bars if findings.whole.shares else [])
    counts = [f"{findings.unit}s", *["labelled"] * bool(findings.whole.shares)]
    header = ["label", by.name, *_header(findings), *counts]
    rows = [
        [label, group.name, *_cells(group, index[label]), str(group.texts)]
        + [str(int(group.labelled[index[label]]))] * bool(group.shares)
        for label in list(findings.examples)[: max(1, 2 * MOST_GROUPS // len(largest))]
        for group in largest
    ]
    notes.append(f"{name}.csv has every label and group.")
    yield Table(name, f"{title}, in figures", header, rows, notes, _records(findings, groups))
    if breakdown.differences:
        yield _differences(findings, breakdown, f"{name}-differences")


def _clearance(difference: Record) -> float:
    """Return how far a difference's interval is from 0. It is negative if that lies inside."""
    low, high = difference["interval"]
    return float(max(low, -high))


def _differences(findings: Findings, breakdown: Breakdown, name: str) -> Table:
    records = list(findings.differences_in(breakdown))
    labels = set(findings.chosen or findings.taxonomy.leaves)
    compared = [record for record in records if record["label"] in labels]
    compared.sort(key=_clearance, reverse=True)
    clear = [record for record in compared if record["clear"]]
    rows = []
    for record in clear[:MOST_DIFFERENCES] or compared[:3]:
        sides = (", ".join(record[side].values()) for side in ("group", "other"))
        difference, (low, high) = _percent(record["difference"], "+"), record["interval"]
        rows.append([record["label"], *sides, difference, _range(low, high, "+")])
    count = f"{len(clear) or 'none'} of {len(compared):,}"
    title = f"Differences by {breakdown.by.name}: {count} are clear"
    notes = [
        "A difference is clear if its interval leaves out 0. The intervals are widened to hold all "
        "together in 95 of 100 samples. To narrow them, compare less: name labels with --label.",
        *(["These are the nearest to it."] if not clear else []),
        f"{name}.csv has them all.",
    ]
    header = ["label", "group", "compared with", "difference, points", "interval"]
    return Table(name, title, header, rows, notes, list(map(flat_record, records)))


def _quality(findings: Findings) -> Table:
    by_label = {record["label"]: record for record in findings.quality}
    rows = []
    for label in _labels_in_order(findings):
        if (record := by_label[label])["gold"] or record["flagged"]:
            scores = (record[key] for key in ("precision", "recall", "f1", "auc"))
            cells = ("-" if score is None else f"{score:.2f}" for score in scores)
            rows.append([label, str(record["gold"]), *cells, _percent(record.get("narrower_by"))])
    header = ["label", "in the sample", "P", "R", "F1", "AUC", "narrower, %"]
    notes = [
        "P is the share of its flags that were right, and R that of your labels which it found. An "
        "AUC of 0.5 is chance. With under ten texts of a label, these figures say little.",
        "The last column is how much narrower the model made the interval than the sample alone.",
    ]
    title = "How good the model is on these texts"
    return Table("quality", title, header, rows, notes, findings.quality)


def _examples(findings: Findings) -> Quotes:
    quotes: dict[str, list[Quote]] = {}
    notes = ["These are the texts that the model is surest of. Nobody has checked them."]
    for label, examples in findings.examples.items():
        for example, prediction in examples:
            spans = [span for span in prediction.spans or () if span.label == label]
            runs = groupby(segments(example.text, spans), lambda pair: bool(pair[1]))
            pieces = [("".join(piece for piece, _ in run), is_marked) for is_marked, run in runs]
            about = f"id {example.id}, score {prediction.probabilities[label]:.2f}"
            quotes.setdefault(label, []).append(Quote(about, pieces))
            if prediction.evidence == EXPLANATION:
                notes[1:] = ["Marked are the words without which its score falls."]
    return Quotes("Examples", quotes, notes)
