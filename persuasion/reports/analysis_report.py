"""This module puts the report of an analysis together, from its sentences, plots and tables."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

from persuasion.analysis.dates import NO_DATE
from persuasion.analysis.findings import Breakdown, Findings, GroupShares
from persuasion.base.console import one_line, plain_table, told_apart
from persuasion.inference.marking import segments
from persuasion.inference.prediction import EXPLANATION
from persuasion.reports import share_plots, share_tables, share_words
from persuasion.reports.document import Block, Command, Document, Panels, Prose, Quote, Quotes
from persuasion.reports.report_folder import write_report

MOST_PLOTTED = 20
ONLY_FLAGGED = (
    "These figures only count what the model flagged. They are not the labels' shares, which may "
    "be far higher or lower. For those, label a sample: see `persuasion sample`."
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


def for_the_terminal(findings: Findings) -> str:
    """Return the overall shares, the differences and the coders' agreement as plain text."""
    overall = share_tables.of_all(findings)
    differences = [
        share_tables.of_differences(findings, breakdown, "")
        for breakdown in findings.breakdowns
        if breakdown.differences
    ]
    agreement = [share_tables.of_agreement(findings)] if findings.agreement else []
    parts = [share_words.what_was_analysed(findings)]
    for table in (overall, *agreement, *differences):
        columns = (told_apart(column, 60) for column in zip(*table.rows, strict=True))
        rows = list(map(list, zip(*columns, strict=True)))
        parts.append(f"{one_line(table.title, 200)}\n{plain_table(table.header, rows)}")
    parts += [" ".join([*table.legend, *table.advice]) for table in differences[:1]]  # all alike
    if not findings.study:
        return "\n\n".join([*parts, ONLY_FLAGGED])
    trust = one_line(share_words.summary(findings)[-1], 2000)
    return "\n\n".join([*parts, trust, *overall.notes[1:], *overall.advice])


def _document(findings: Findings) -> Document:
    whole, index = findings.whole, findings.taxonomy.index
    leading = {label: index[label] for label in findings.leading[:MOST_PLOTTED]}
    title = (
        "Each label's share, with its 95% interval" if whole.shares else "What the model flagged"
    )
    blocks: list[Block] = [
        share_plots.of_labels("labels", title, whole, leading, _axis(findings)),
        share_tables.of_all(findings),
    ]
    for number, breakdown in enumerate(findings.breakdowns, 1):
        blocks += _by_group(findings, breakdown, _file_name("by", number, breakdown.by.name))
    if findings.agreement:
        blocks.append(share_tables.of_agreement(findings))
    if findings.disagreements:
        blocks.append(share_tables.of_disagreements(findings))
    if any(findings.coded_examples.values()):
        blocks.append(_coded_examples(findings))
    if whole.shares:
        blocks.append(share_tables.of_quality(findings))
    if any(findings.examples.values()):
        blocks.append(_flagged_examples(findings))
    blocks += _provenance(findings)
    warnings = findings.warnings if whole.shares else [ONLY_FLAGGED, *findings.warnings]
    title = f"Analysis of {Path(findings.file).name}"
    return Document(title, warnings, blocks, share_words.summary(findings))


def _provenance(findings: Findings) -> Iterator[Block]:
    sheets = [
        f"The sheet {sheet.path} has {sheet.texts:,} labelled {findings.unit}s."
        + f" Its SHA-256 begins {str(sheet.sha256)[:16]}." * bool(sheet.sha256)
        for sheet in (findings.study.sheets if findings.study else ())
    ]
    yield Prose(
        "What was analysed", [share_words.what_was_analysed(findings), *sheets, *findings.notes]
    )
    yield Command("To make this report again", findings.command)
    if findings.study:
        paragraph, references = share_words.method(findings)
        yield Prose("Method", [paragraph])
        yield Prose("References", references)


def _file_name(start: str, number: int, name: str) -> str:
    """Name a table's or figure's files. The number is unique, and LaTeX needs plain letters."""
    return "-".join([start, str(number), *re.findall("[a-z0-9]+", name.lower()[:30])])


def _axis(findings: Findings) -> str:
    units = f"{findings.unit}s"
    return f"share of the {units}" if findings.whole.shares else f"{units} flagged"


def _by_group(findings: Findings, breakdown: Breakdown, name: str) -> Iterator[Block]:
    by, index = breakdown.by, findings.taxonomy.index
    columns = zip(by.columns, by.units, strict=True)
    title = "By " + " and ".join(
        f"{unit} of {column}" if unit else column for column, unit in columns
    )
    notes = ["A bar is a 95% interval. Without a dot, no text there is labelled."]
    notes *= bool(findings.whole.shares)
    series, draw = (
        _series(breakdown),
        partial(share_plots.of_groups, groups=share_tables.largest_groups(breakdown)),
    )
    if len({period for line in series.values() for period in line}) > 1:
        sizes = {line: sum(group.texts for group in series[line].values()) for line in series}
        drawn = sorted(sizes, key=sizes.__getitem__, reverse=True)[: len(share_plots.LINES)]
        if len(drawn) < len(series):
            notes.append(f"The lines are the {len(drawn)} largest of {len(series):,}.")
        draw = partial(
            share_plots.over_time, series={line: series[line] for line in series if line in drawn}
        )
    figures = [
        draw(_file_name(name, number, label), label, index[label], axis=_axis(findings))
        for number, label in enumerate(findings.examples, 1)
    ]
    yield Panels(title, figures, notes)
    yield share_tables.of_groups(findings, breakdown, name, f"{title}, in figures")
    if breakdown.differences:
        yield share_tables.of_differences(findings, breakdown, f"{name}-differences")


def _series(breakdown: Breakdown) -> share_plots.Series:
    """Return a line over a breakdown's date for each value of its other columns, if it has one."""
    by, series = breakdown.by, defaultdict[str, dict[str, GroupShares]](dict)
    dates = [position for position, unit in enumerate(by.units) if unit]
    for values, group in zip(by.groups, breakdown.groups, strict=True):
        if dates and (period := values[dates[-1]]) != NO_DATE:
            series[", ".join(values[: dates[-1]] + values[dates[-1] + 1 :])][period] = group
    return series


def _coded_examples(findings: Findings) -> Quotes:
    quotes = {
        label: [Quote(f"id {example.id}", [(example.text, False)]) for example in examples]
        for label, examples in findings.coded_examples.items()
        if examples
    }
    note = "These are the first texts of the sample that were given each label without dispute."
    return Quotes("Examples from the sample", quotes, [note])


def _flagged_examples(findings: Findings) -> Quotes:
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
    return Quotes("Examples from the model", quotes, notes)
