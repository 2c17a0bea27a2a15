"""Label texts with a run, a saved model or an ensemble.

persuasion predict MODEL --text "Everyone is doing it"      draw the predicted hierarchy
persuasion predict MODEL memes.csv -o submission.json       the task's submission format
persuasion predict best test.csv --sample-submission sample.csv -o submission.csv
persuasion predict MODEL posts.xlsx -o labelled.xlsx        with the other columns; or .parquet
persuasion predict MODEL reports/ -o page.html              documents, passage by passage
persuasion predict MODEL pictures/ -o page.html             images, with boxes on the evidence
cat texts.txt | persuasion predict MODEL --probabilities    JSON Lines on standard output
"""

import argparse
import os
import sys
from collections.abc import Iterator
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any

from persuasion.base import console
from persuasion.base.errors import NO_ANSWER, UserError
from persuasion.base.outputs import guarded_output
from persuasion.cli import arguments
from persuasion.config.settings import PRECISIONS
from persuasion.data.examples import Example, Span, numbered
from persuasion.data.record_writers import (
    FORMATS,
    TYPED_FORMATS,
    ColumnTypes,
    format_of,
    span_submission,
    write_plain_csv,
    write_records,
)
from persuasion.inference import display
from persuasion.inference.inputs import SAMPLE
from persuasion.inference.labelling import Labelled, Omissions, PassageCount, label_stream
from persuasion.inference.model import Model, Options
from persuasion.inference.prediction import Prediction
from persuasion.inference.submission import Submission
from persuasion.reading.rows import Cells, Rows, with_free_names

RECORDS = FORMATS + TYPED_FORMATS
# A column of the input that has one of these names is kept under another.
OUR_COLUMNS = (
    *("id", "text", "labels", "most_specific", "probabilities"),
    *("spans", "evidence", "found_in", "bare_categories", "skipped", "cut"),
)
FOR_FOREIGN_TEXTS = (
    "Translate them with --translate local or --translate openai, or label them as they are with "
    "--any-language."
)
WITH_SPANS = ("html", "semeval2021")  # the formats that always have them


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("predict", __doc__)
    parser.add("model", "MODEL", arguments.MODEL_HELP)
    parser.add("file", "FILE", "the file or folder to label; default: standard input", nargs="?")
    parser.add_repeated("--text", "TEXT", "a text to label, in place of FILE")
    meaning = "a .json, .jsonl, .csv, .parquet, .xlsx or .html file; default: standard output"
    parser.add_output("OUT", meaning)
    meaning = "the output's format; default: by the ending of OUT"
    parser.add("--format", None, meaning, choices=RECORDS + WITH_SPANS)
    parser.add_flag("--spans", "add the words behind each label")
    meaning = "read every text in windows, or cut a long one; default: windows for a long one"
    parser.add_switch("--windows", meaning)
    parser.add_count("--window-size", "the characters in a window; default: the model's")
    parser.add_any_language()
    parser.add_flag("--probabilities", "add every label's probability")
    parser.add_flag("--no-ancestors", "leave out the labels that a more specific one implies")
    parser.add_flag("--no-text", "leave out the texts and the input's other columns")
    parser.add_flag("--one-hot", "write a 0/1 column for each label")
    meaning = "a competition's sample submission, whose columns and order of rows to follow"
    parser.add("--sample-submission", "FILE", meaning, type=Path)
    parser.add_overwrite()
    parser.add_model_options()
    meaning = (
        "the precision to compute in, `auto` for the quickest; default: as trained, if fast here"
    )
    parser.add("--precision", None, meaning, choices=("auto", *PRECISIONS))
    parser.add_layout("reading FILE")
    parser.add_translator()
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_intermixed_args(argv)
    inputs = (options.file, options.sample_submission)
    with console.command(), guarded_output(options.output, "predict", options.overwrite, *inputs):
        _predict(options)


def _predict(options: argparse.Namespace) -> None:
    form = _output_format(options)
    sample, with_texts = options.sample_submission, not options.no_text
    spans, windows = options.spans or form in WITH_SPANS, options.window_size or options.windows
    as_written = bool(spans or windows)  # offsets count a CR too
    layout = arguments.layout_of(options)
    file = Rows(options.file or "-", layout, as_written=as_written, keeps_places=not sample)
    rows, model_rows = tee(_rows(options, file))
    examples: Iterator[Example] = (example for example, _ in model_rows)
    if (translator := arguments.translator_of(options)) and (spans or windows):
        raise UserError(
            "Spans and windows would lie in the translation. Run `persuasion translate` first, and "
            "then predict on its output."
        )
    model = arguments.model_of(options, options.model, options.precision)
    if model.caveat:
        console.log.info(model.caveat)
    columns = Submission.of_sample(sample, model.taxonomy) if sample else None
    if columns:
        examples = columns.in_order(examples, sample)
    spans |= form == "terminal" and model.decision.has_spans and not translator

    translator = translator and translator.into(model.language)
    is_submission = _is_a_submission(form, options)
    if is_submission and not (translator or options.any_language or spans or windows):
        from persuasion.runs.submitting import translator_of_its_run

        first_examples = list(islice(examples, SAMPLE))
        examples = chain(first_examples, examples)
        translator = translator_of_its_run(model, first_examples, options.runs)
    if is_submission and windows is None and model.was_scored_on_cut_texts:
        windows = False
    labelling = Options(spans, windows, options.any_language or is_submission)
    omissions = Omissions(FOR_FOREIGN_TEXTS)
    labelled = omissions.counting(label_stream(model, examples, labelling, translator))
    if file.of_documents:
        labelled = (passages := PassageCount(model.taxonomy)).counting(labelled)
    if form not in RECORDS:
        del rows  # else they would pile up
    if form == "terminal":
        _print(labelled, model, options)
    elif form == "html":
        from persuasion.runs.card import title_of_saved

        display.write_page(
            labelled,
            model.decision,
            model.caveat,
            options.output,
            model_name=title_of_saved(model.folder),
            input_name=_input_name(options),
            ocr_script=options.ocr_script,
            with_texts=with_texts,
        )
    elif form == "semeval2021":
        records = (_span_record(*pair, with_texts) for pair in labelled)
        write_records(records, options.output, "json")
    elif form == "columns":
        if not columns:
            columns = Submission.of(model.taxonomy, not options.no_ancestors)
            columns.delimiter = "\t" if options.output and options.output.suffix == ".tsv" else ","
        table = columns.records(labelled, options.probabilities, with_texts)
        write_plain_csv(table, options.output, columns.delimiter)
    else:
        records = (
            _record(example, prediction, cells, form, options)
            for (example, prediction), (_, cells) in zip(labelled, rows, strict=True)
        )
        _write_records(records, file, form, options.output)
    if spans and not model.decision.has_spans and form != "terminal":
        console.log.info(
            "This model learnt no spans, so these are explanations by leaving out words."
        )
    for line in passages.lines() if file.of_documents else ():
        console.log.info(line)
    _report_omissions(omissions, file)


def _report_omissions(omissions: Omissions, file: Rows) -> None:
    omissions.log()
    if failed := omissions.untranslated:
        raise UserError(f"{failed} texts have no translation, and so no labels. See above.")
    if failed := omissions.unanswered:
        raise UserError(f"{failed} texts have {NO_ANSWER}. The same command asks for those again.")
    if failed := omissions.unreadable:
        files = console.pluralize(failed, "document" if file.of_documents else "image")
        raise UserError(f"{files} could not be read. See above.")


def _output_format(options: argparse.Namespace) -> str:
    output = options.output
    requested = options.format or (output and output.suffix.lower()[1:])
    if options.one_hot or options.sample_submission:
        if options.spans or requested in ("json", "jsonl", *TYPED_FORMATS, *WITH_SPANS):
            raise UserError("A column for each label makes a .csv or .tsv, with no room for spans.")
        return "columns"
    if requested == "html" and not output:
        raise UserError("A page needs a file. Add -o OUT.html.")
    if requested in WITH_SPANS:
        return str(requested)
    if options.text and not (output or requested):
        return "terminal"
    return format_of(output, options.format, RECORDS)


def _is_a_submission(form: str, options: argparse.Namespace) -> bool:
    """Return whether a scorer is to read the output, which then has no room for a remark."""
    is_plain_json = form == "json" and not (options.probabilities or options.spans)
    return is_plain_json or form == "semeval2021" or bool(options.sample_submission)


def _print(labelled: Iterator[Labelled], model: Model, options: argparse.Namespace) -> None:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for number, (example, prediction) in enumerate(labelled):
        text = None if options.no_text else example.text
        if len(options.text) > 1:
            print(("\n" if number else "") + console.one_line(text or example.id, 200))
        print(display.for_the_terminal(model.decision, text, prediction, colour))


def _rows(options: argparse.Namespace, file: Rows) -> Iterator[tuple[Example, Cells]]:
    if options.text and options.file:
        raise UserError("Give FILE or --text, not both.")
    if options.text:
        return ((example, {}) for example in numbered(options.text))
    if options.file is None and sys.stdin.isatty():
        raise UserError("Nothing to label. Give FILE or --text, or pipe texts in.")
    # Read before the model loads, so that a bad file fails at once.
    rows = iter(file)
    if (first_row := next(rows, None)) is None:
        raise UserError(f"{options.file or 'Standard input'} has no texts. Give at least one.")
    return chain([first_row], rows)


def _write_records(records: Iterator[Cells], file: Rows, form: str, output: Path) -> None:
    if form not in TYPED_FORMATS:
        return write_records(records, output, form)
    import pyarrow as pa

    from persuasion.data.typed_tables import write_table

    span = pa.struct(
        {"start": pa.int64(), "end": pa.int64(), "label": pa.string(), "score": pa.float64()}
    )
    types = with_free_names(file.types.given, OUR_COLUMNS)
    types |= dict.fromkeys(("labels", "bare_categories"), pa.list_(pa.string()))
    types |= dict.fromkeys(("spans", "found_in"), pa.list_(span))
    write_table(records, output, form, ColumnTypes(types, file.types.from_text))


def _span_record(example: Example, prediction: Prediction, with_text: bool) -> dict[str, Any]:
    return span_submission(example.id, prediction.spans or (), example.text if with_text else None)


def _input_name(options: argparse.Namespace) -> str:
    if not options.file:
        return "the given text"
    return "standard input" if str(options.file) == "-" else Path(options.file).resolve().name


def _record(
    example: Example, prediction: Prediction, cells: Cells, form: str, options: argparse.Namespace
) -> dict[str, Any]:
    record: dict[str, Any] = {"id": example.id}
    with_input = form != "json" and not options.no_text
    if with_input:
        record["text"] = str(example.text)
    record["labels"] = prediction.most_specific if options.no_ancestors else prediction.labels
    if _is_a_submission(form, options):
        return record
    if options.probabilities:
        probabilities = prediction.probabilities.items()
        record["probabilities"] = {label: round(value, 6) for label, value in probabilities}
    if prediction.spans is not None:
        record |= {"spans": _span_dicts(prediction.spans), "evidence": prediction.evidence}
    shows_windows = form in ("jsonl", "parquet") or options.windows or options.window_size
    if shows_windows and prediction.found_in is not None:
        record["found_in"] = _span_dicts(prediction.found_in)
    if with_input:
        record |= with_free_names(cells, OUR_COLUMNS)
    if prediction.bare_categories:
        record["bare_categories"] = prediction.bare_categories
    return record | prediction.omissions


def _span_dicts(spans: list[Span]) -> list[dict[str, Any]]:
    return [span._asdict() | {"score": round(span.score, 6)} for span in spans]


if __name__ == "__main__":
    main()
