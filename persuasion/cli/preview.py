"""Show what is understood of a data file, before anything is trained on it.

persuasion preview reviews.csv                              labels are inferred
persuasion preview export.json --taxonomy topics.yaml       or held against a taxonomy
persuasion preview votes.csv --label-threshold 2 --json
"""

import json

from persuasion.base import console
from persuasion.cli import arguments
from persuasion.reports import file_preview


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("preview", __doc__)
    parser.add("file", "FILE", "the data file or folder to read, or `-` for standard input")
    parser.add("--taxonomy", "FILE", "the labels: a file, a run, or `infer`", default="infer")
    parser.add_runs()
    parser.add_json()
    parser.add_layout("reading FILE")
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_args(argv)
    with console.command():
        taxonomy, layout = arguments.taxonomy_of(options), arguments.layout_of(options)
        preview = file_preview.of_file(options.file, taxonomy, layout)
        if options.json:
            print(json.dumps(preview, indent=2, ensure_ascii=False))
        else:
            print(file_preview.as_text(preview))


if __name__ == "__main__":
    main()
