"""This module reads a file and its coders' sheets, checks the sample, and has them analysed."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from persuasion.analysis import design, guesses, provenance
from persuasion.analysis.analysis import Analysis
from persuasion.analysis.coders import Coding
from persuasion.analysis.collection import Collection, read_collection
from persuasion.analysis.design import DRAW_AGAIN, WHOLE_FILE
from persuasion.analysis.findings import Findings
from persuasion.analysis.forms import labels_called
from persuasion.analysis.grouping import Grouping
from persuasion.analysis.labelled import RowFinder, Sheet
from persuasion.base.errors import UserError
from persuasion.catalog.load_model import load
from persuasion.config.file_layout import FileLayout
from persuasion.inference.model import Model


def estimate_shares(
    model: Model | Path | str,
    file: Path | str,
    by: Sequence[str] = (),
    labelled: Path | str | Sequence[Path | str] | None = None,
    layout: FileLayout | None = None,
    dates: str | None = None,
    any_language: bool = False,
    labels: Sequence[str] = (),
    sampled_by: str | None = None,
    by_hand: bool = False,
) -> Findings:
    """Estimate each label's share of a file's texts, overall and by group.

    This is `persuasion analyse` as a function. The model scores every text, and a labelled random
    sample corrects its mistakes. Without such a sample, there is only what the model flagged.

    Args:
        model: A loaded model, or any name or path that `load` takes.
        file: The texts: a data file, a document, or a folder of documents.
        by: The columns to group by, each for a breakdown of its own. `"date:month"` groups a
            column of dates by `year`, `quarter`, `month`, `week` or `day`, and `"party,region"`
            crosses two columns.
        labelled: The sheet of a random sample of that file, as `draw_sample` wrote it, with the
            labels filled in. For several coders, give a list of their sheets.
        layout: How to read the file and the sheet's labels, where the defaults do not fit.
        dates: How to read dates that could mean several days: `"dmy"`, `"mdy"` or `"ymd"`, a
            language's code, or one of each with a comma between.
        any_language: Whether to score texts in a language that the model does not read. By
            default it skips them.
        labels: The labels to compare between groups, and to find examples of. By default all
            leaves are compared, and the eight most frequent get examples.
        sampled_by: For a sample that you drew yourself, the column within whose groups you drew
            it, or `"none"` if you drew from the whole file. By default the sample itself must
            show how it was drawn.
        by_hand: Whether to accept labels that look like a model's, because a person gave them.

    Returns:
        The shares with their 95% intervals, the differences between groups, the coders' agreement,
        and the model's quality on the sample. `write_findings` makes a report of them.

    Raises:
        UserError: If a file cannot be read, or the sheet is no random sample of the file, or has
            a model's guesses as its labels.

    Examples:
        >>> import pandas as pd
        >>> import persuasion
        >>> settings = persuasion.compose("data=demo", "system=tfidf", "tracking=false")
        >>> model = persuasion.load(persuasion.run(settings).path)
        >>> posts = pd.DataFrame({"text": [f"Post {n} is about the weather" for n in range(200)]})
        >>> posts.to_csv("posts.csv", index=False)
        >>> _ = persuasion.draw_sample("posts.csv", 40, "sheet.csv")
        >>> sheet = pd.read_csv("sheet.csv")
        >>> sheet["labels"] = ["Smears", "none", "none", "none"] * 10  # a person's work
        >>> sheet.to_csv("sheet.csv", index=False)
        >>> findings = persuasion.estimate_shares(model, "posts.csv", labelled="sheet.csv")
        >>> smears = findings.to_frame().set_index("label").loc["Smears"]
        >>> print(f"{smears.share:.2f}, from {smears.low:.1f} to {smears.high:.1f}")
        0.25, from 0.1 to 0.4
    """
    by, layout = [by] if isinstance(by, str) else by, layout or FileLayout()
    paths = [labelled] if isinstance(labelled, str | os.PathLike) else list(labelled or ())
    if sampled_by and not paths:
        raise UserError("--sampled-by tells how a sample was drawn. Give it with --labelled.")
    call = _as_a_call(
        [getattr(model, "folder", model), file],
        {"by": by, "labelled": list(map(str, paths)), "dates": dates, "labels": labels}
        | {"any_language": any_language, "sampled_by": sampled_by, "by_hand": by_hand},
        layout,
    )
    model = model if isinstance(model, Model) else load(model)
    labels = labels_called(labels, model.taxonomy)
    sheets, threshold = _read_sheets(paths, model, layout, by_hand)
    finders = [RowFinder(list(sheet.labelled), sheet.rows) for sheet in sheets]
    declared = [sampled_by] if sampled_by and sampled_by != WHOLE_FILE else []
    with read_collection(file, layout, [*by, *declared], dates, finders) as collection:
        pairs = zip(paths, finders, strict=True)
        sheet_rows = [finder.rows(path, collection.name) for path, finder in pairs]
        coding = Coding(sheets, sheet_rows, model.taxonomy, threshold)
        strata = collection.groupings.pop() if declared else None
        if len(coding.rows) == collection.size:
            for sheet in sheets:
                guesses.refuse_census(sheet)
        elif sheets:
            for sheet in sheets:
                _check_provenance(sheet, collection, bool(sampled_by))
            strata = strata if sampled_by else _infer_strata(coding, collection)
        analysis = Analysis(model, collection, coding, strata, any_language)
        findings = analysis.run(bool(sampled_by), labels)
    findings.inputs = [Path(path) for path in (file, layout.facts, *paths) if path]
    findings.command = call
    return findings


def _as_a_call(
    arguments: Sequence[object], keywords: Mapping[str, object], layout: FileLayout
) -> str:
    usual = vars(FileLayout())
    options = [f"{key}={value!r}" for key, value in vars(layout).items() if value != usual[key]]
    parts = [repr(str(argument)) for argument in arguments]
    parts += [f"{key}={value!r}" for key, value in keywords.items() if value]
    parts += [f"layout=persuasion.FileLayout({', '.join(options)})"] if options else []
    return f"persuasion.estimate_shares({', '.join(parts)})"


def _read_sheets(
    paths: Sequence[Path | str], model: Model, layout: FileLayout, by_hand: bool
) -> tuple[list[Sheet], float | None]:
    """Return the coders' sheets, and the threshold for their votes, unless one sheet has those."""
    if len({Path(path).expanduser().resolve() for path in paths}) < len(paths):
        raise UserError("A sheet is there twice. Give --labelled once for each coder.")
    threshold = layout.checked().label_threshold if len(paths) > 1 else None
    layout = replace(layout, label_threshold=None) if threshold else layout
    return [guesses.read_persons_sheet(path, model, layout, by_hand) for path in paths], threshold


def _check_provenance(sheet: Sheet, collection: Collection, is_declared: bool) -> None:
    """Stop if the sheet's own stamps say that it was not drawn from this file."""
    if fault := provenance.fault_of(sheet.rows, collection.origin, may_be_a_part=is_declared):
        is_a_part = not provenance.fault_of(sheet.rows, collection.origin, may_be_a_part=True)
        raise UserError(
            f"{sheet.path} is no random sample of this file: {fault}. {DRAW_AGAIN}"
            + f" If you have only removed rows, add --sampled-by {WHOLE_FILE}." * is_a_part
        )


def _infer_strata(coding: Coding, collection: Collection) -> Grouping | None:
    """Return the strata that a sample shows, or stop if it does not stand for the file."""
    strata = design.out_of_proportion(collection, coding.rows)
    if not strata and (fault := design.missed_part(collection.size, coding.rows)):
        raise design.not_random(coding.name, fault)
    return strata
