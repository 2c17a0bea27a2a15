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
from persuasion.base.outputs import output_file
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
from persuasion.reading.rows import Cells, Rows, beside

RECORDS = FORMATS + TYPED_FORMATS
# Our columns. One of the input's that has such a name is kept under another.
OURS = (
    *("id", "text", "labels", "probabilities"),
    *("spans", "evidence", "found_in", "skipped", "cut"),
)
FOR_FOREIGN_TEXTS = (
    "Translate them with --translate local or --translate openai, or label them as they are with "
    "--any-language."
)
WITH_SPANS = ("html", "semeval2021")  # the formats that always have them


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("predict", __doc__)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument(
        "file", metavar="FILE", nargs="?", help="or a folder; default: standard input"
    )
    parser.add_argument("--text", action="append", help="a text to label; may be repeated")
    parser.add_argument(
        "-o", "--output", type=Path, help="a .json, .jsonl, .csv, .parquet, .xlsx or .html file"
    )
    parser.add_argument("--format", choices=RECORDS + WITH_SPANS, help="default: by -o's name")
    parser.add_argument("--spans", action="store_true", help="add the words behind each label")
    parser.add_argument(
        "--windows",
        action=argparse.BooleanOptionalAction,
        help="read every text in windows, or cut a long one; default: windows for a long one",
    )
    parser.add_argument(
        "--window-size",
        type=arguments.count,
        metavar="N",
        help="in characters; default: the model's",
    )
    arguments.add_any_language(parser)
    parser.add_argument("--probabilities", action="store_true", help="add every label's")
    parser.add_argument("--no-ancestors", action="store_true", help="leave out implied labels")
    parser.add_argument(
        "--no-text", action="store_true", help="leave out the texts and other columns"
    )
    parser.add_argument("--one-hot", action="store_true", help="a 0/1 column for each label")
    parser.add_argument(
        "--sample-submission", type=Path, metavar="FILE", help="with its columns, in its order"
    )
    arguments.add_overwrite(parser)
    arguments.add_model(parser)
    parser.add_argument(
        "--precision",
        choices=("auto", *PRECISIONS),
        help="default: as it was trained, if that is fast here; auto is the quickest here",
    )
    arguments.add_layout(parser, "reading FILE")
    arguments.add_translator(parser)
    options = parser.parse_intermixed_args(argv)
    inputs = (options.file, options.sample_submission)
    with console.command(), output_file(options.output, "predict", options.overwrite, *inputs):
        _predict(options)


def _predict(options: argparse.Namespace) -> None:
    form, sample, with_texts = _format(options), options.sample_submission, not options.no_text
    spans, windows = options.spans or form in WITH_SPANS, options.window_size or options.windows
    file = Rows(options.file or "-", arguments.layout_of(options))
    file.as_written, file.keeps_places = (
        bool(spans or windows),
        not sample,
    )  # offsets count a CR too
    rows, for_the_model = tee(_rows(options, file))
    examples: Iterator[Example] = (example for example, _ in for_the_model)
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

        examples = chain(first := list(islice(examples, SAMPLE)), examples)
        translator = translator_of_its_run(model, first, options.runs)
    if is_submission and windows is None and model.was_scored_on_cut_texts:
        windows = False
    how = Options(spans, windows, options.any_language or is_submission)
    omissions = Omissions(FOR_FOREIGN_TEXTS)
    labelled = omissions.counting(label_stream(model, examples, how, translator))
    if file.of_documents:
        labelled = (passages := PassageCount(model.taxonomy)).counting(labelled)
    if form not in RECORDS:
        del rows  # else they would pile up
    if form == "terminal":
        _print(labelled, model, options)
    elif form == "html":
        display.write_page(
            labelled, model.decision, model.caveat, options.output, options.ocr_script, with_texts
        )
    elif form == "semeval2021":
        records = (
            span_submission(one.id, found.spans or (), one.text if with_texts else None)
            for one, found in labelled
        )
        write_records(records, options.output, "json")
    elif form == "columns":
        if not columns:
            columns = Submission.of(model.taxonomy, not options.no_ancestors)
            columns.delimiter = "\t" if options.output and options.output.suffix == ".tsv" else ","
        table = columns.records(labelled, options.probabilities, with_texts)
        write_plain_csv(table, options.output, columns.delimiter)
    else:
        each = zip(labelled, rows, strict=True)
        _write(
            (_record(*pair, cells, form, options) for pair, (_, cells) in each), file, form, options
        )
    if spans and not model.decision.has_spans and form != "terminal":
        console.log.info(
            "This model learnt no spans, so these are explanations by leaving out words."
        )
    for line in passages.lines() if file.of_documents else ():
        console.log.info(line)
    omissions.log()
    if failed := omissions.untranslated:
        raise UserError(f"{failed} texts have no translation, and so no labels. See above.")
    if failed := omissions.unanswered:
        raise UserError(f"{failed} texts have {NO_ANSWER}. The same command asks for those again.")
    if failed := omissions.unreadable:
        files = console.counted(failed, "document" if file.of_documents else "image")
        raise UserError(f"{files} could not be read. See above.")


def _format(options: argparse.Namespace) -> str:
    output = options.output
    named = options.format or (output and output.suffix.lower()[1:])
    if options.one_hot or options.sample_submission:
        if options.spans or named in ("json", "jsonl", *TYPED_FORMATS, *WITH_SPANS):
            raise UserError("A column for each label makes a .csv or .tsv, with no room for spans.")
        return "columns"
    if named == "html" and not output:
        raise UserError("A page needs a file. Add -o OUT.html.")
    if named in WITH_SPANS:
        return str(named)
    if options.text and not (output or named):
        return "terminal"
    return format_of(output, options.format, RECORDS)


def _is_a_submission(form: str, options: argparse.Namespace) -> bool:
    """Return whether a scorer is to read the output, which then has no room for a remark."""
    is_plain_json = form == "json" and not (options.probabilities or options.spans)
    return is_plain_json or form == "semeval2021" or bool(options.sample_submission)


def _print(labelled: Iterator[Labelled], model: Model, options: argparse.Namespace) -> None:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for number, (example, found) in enumerate(labelled):
        text = None if options.no_text else example.text
        if len(options.text) > 1:
            print(("\n" if number else "") + console.one_line(text or example.id, 200))
        print(display.for_the_terminal(model.decision, text, found, colour))


def _rows(options: argparse.Namespace, file: Rows) -> Iterator[tuple[Example, Cells]]:
    if options.text and options.file:
        raise UserError("Give FILE or --text, not both.")
    if options.text:
        return ((example, {}) for example in numbered(options.text))
    if options.file is None and sys.stdin.isatty():
        raise UserError("Nothing to label. Give FILE or --text, or pipe texts in.")
    # Read before the model loads, so that a bad file fails at once.
    if (first := next(rows := iter(file), None)) is None:
        raise UserError(f"{options.file or 'Standard input'} has no texts. Give at least one.")
    return chain([first], rows)


def _write(records: Iterator[Cells], file: Rows, form: str, options: argparse.Namespace) -> None:
    if form not in TYPED_FORMATS:
        return write_records(records, options.output, form)
    import pyarrow as pa

    from persuasion.data.typed_tables import write_table

    span = pa.struct(
        {"start": pa.int64(), "end": pa.int64(), "label": pa.string(), "score": pa.float64()}
    )
    ours = {"labels": pa.list_(pa.string()), "spans": pa.list_(span), "found_in": pa.list_(span)}
    write_table(
        records,
        options.output,
        form,
        ColumnTypes(beside(file.types.given, OURS) | ours, file.types.from_text),
    )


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
        record["probabilities"] = {k: round(v, 6) for k, v in prediction.probabilities.items()}
    if prediction.spans is not None:
        record |= {"spans": _listed(prediction.spans), "evidence": prediction.evidence}
    if prediction.found_in is not None and (
        form in ("jsonl", "parquet") or options.windows or options.window_size
    ):
        record["found_in"] = _listed(prediction.found_in)
    return record | (beside(cells, OURS) if with_input else {}) | prediction.omissions


def _listed(spans: list[Span]) -> list[dict[str, Any]]:
    return [span._asdict() | {"score": round(span.score, 6)} for span in spans]


if __name__ == "__main__":
    main()
