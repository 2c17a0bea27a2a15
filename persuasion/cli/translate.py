"""Translate a data file, by default into English. Ids and labels are kept.

  persuasion translate bg.json -o en.json                      with a model on this machine
  persuasion translate bg.json -o en.json --translate openai   with OpenAI, or --base-url

Translations are cached, so an interrupted job goes on where it stopped.
"""

import argparse
from collections.abc import Iterator
from typing import Any

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.base.outputs import guarded_output
from persuasion.cli import arguments
from persuasion.data.record_writers import FORMATS, format_of, write_records
from persuasion.data.translation import Translator, report_failures, translate


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("translate", __doc__)
    parser.add("file", "FILE", "the data file to translate")
    parser.add_output("OUT", "the .json, .jsonl or .csv file to write", required=True)
    parser.add("--to", "CODE", "the language to translate into", default="en")
    parser.add_overwrite()
    parser.add("--format", None, "the output's format; default: by OUT's ending", choices=FORMATS)
    parser.add("--taxonomy", "FILE", "the labels: a file, or `infer` for any; default: SemEval's")
    parser.add_layout("reading FILE")
    parser.add_translator(default="local")
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_args(argv)
    with console.command():
        translator = arguments.translator_of(options)
        assert translator is not None
        translator = translator.into(options.to)
        with guarded_output(options.output, "translate", options.overwrite, options.file):
            _translate(options, translator)


def _translate(options: argparse.Namespace, translator: Translator) -> None:
    from persuasion.reading import read_examples
    from persuasion.reading.taxonomies import taxonomy_for

    form = format_of(options.output, options.format)
    # The whole file is read first, so that a fault in its last row costs no request.
    taxonomy = taxonomy_for(options.taxonomy, options.path_separator)
    examples = list(read_examples(options.file, taxonomy, arguments.layout_of(options)))
    translations = translate(translator, [example.text for example in examples])
    failures = report_failures(options.file, [example.id for example in examples], translations)

    def records() -> Iterator[dict[str, Any]]:
        for example, translation in zip(examples, translations, strict=True):
            if translation.text is not None:
                labels = {} if example.labels is None else {"labels": example.labels}
                record = {"id": example.id, "text": translation.text, **labels}
                yield record | {"original": example.text}

    write_records(records(), options.output, form)
    if failures:
        raise UserError(
            f"{len(failures)} of {len(examples)} texts have no translation, and are not in "
            f"{options.output}. Run the same command to try them again."
        )
    console.log.info("Wrote %d translations to %s.", len(examples), options.output)


if __name__ == "__main__":
    main()
