"""Draw a random sample of a file, for a person to label. It shows no model's guesses.

persuasion sample posts.csv -n 200 -o sheet.csv                 with an empty `labels` column
persuasion sample posts.csv -n 200 -o sheet.xlsx --by source    a column for each label
persuasion sample posts.csv -n 200 -o tasks.json                for Label Studio
persuasion sample posts.csv -n 300 -o sheet.csv                 adds 100 rows, and keeps the labels
persuasion sample posts.csv -n 400 -o sheet.xlsx --coders 2 --shared 100 --label Doubt --hide all
"""

import argparse
from pathlib import Path

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.cli import arguments
from persuasion.reading.taxonomies import taxonomy_for

MOST_GROUPS = 20  # that are listed


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("sample", __doc__)
    parser.add("file", "FILE", "the texts to draw from: a table, a document or a folder")
    parser.add_count("-n --size", "how many texts the sample is to have in all", default=200)
    parser.add_output("SHEET", "the .csv, .xlsx or .json file to write", default=Path("sheet.csv"))
    parser.add("--seed", "N", "another seed draws other texts", type=arguments.seed, default=0)
    parser.add_groups("a column, each of whose values gets its share of the sample")
    parser.add(
        "--taxonomy", "FILE", "the labels to offer: a file or a model; default: SemEval's 20"
    )
    parser.add_repeated("--label", "NAME", "a label to look for, if not all are")
    parser.add_descriptions()
    meaning = "a column to leave out, or `all`; with `id` or `document`, the ids become codes"
    parser.add_repeated("--hide", "COLUMN", meaning)
    meaning = "the number of coders, or their names with commas between; each gets a sheet"
    parser.add("--coders", "N", meaning, type=coders)
    parser.add("--shared", "N", "how many texts every coder gets; default: a quarter", type=int)
    parser.add_runs()
    parser.add_layout("reading FILE")
    return parser


def coders(text: str) -> int | list[str]:
    is_number = text.removeprefix("-").isdecimal()
    return arguments.count(text) if is_number else list(map(str.strip, text.split(",")))


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_args(argv)
    with console.command():
        _sample(options)


def _sample(options: argparse.Namespace) -> None:
    from persuasion.analysis.sampling import draw_sample

    if (choice := arguments.taxonomy_of(options)) == "infer":
        raise UserError("A sample has no labels to infer from. Give --taxonomy a file or a model.")
    sample = draw_sample(
        options.file,
        options.size,
        options.output,
        by=options.by,
        seed=options.seed,
        taxonomy=taxonomy_for(choice, options.path_separator) if choice else None,
        descriptions=options.descriptions,
        layout=arguments.layout_of(options),
        dates=options.dates,
        coders=options.coders,
        shared=options.shared,
        labels=options.label,
        hide=options.hide,
    )
    sheet, *further_sheets = sample.sheets
    size = f"{sample.kept + sample.added:,} of the {sample.texts:,} texts"
    if further_sheets:
        print(f"The sample has {size}, and every coder has {sample.shared:,} of those.")
        sizes = [[str(path), f"{rows:,}"] for path, rows in sample.sheets.items()]
        print(console.plain_table(["sheet", "rows"], sizes))
    elif not sample.added:
        again = "For a new sample, give -o another name."
        print(f"{sheet} has {size} already, and stays as it is. {again}")
        return
    else:
        print(
            f"{sheet} has {size}{f', the last {sample.added:,} of them new' * bool(sample.kept)}."
        )
    largest = sorted(sample.groups, key=lambda name: -sample.groups[name][1])[:MOST_GROUPS]
    rows = [
        [console.one_line(name, 60), *(f"{count:,}" for count in counts)]
        for name, counts in sample.groups.items()
        if name in largest
    ]
    if rows:
        print(console.plain_table(["group", "drawn", "texts"], rows))
    if empty := sum(not drawn for drawn, _ in sample.groups.values()):
        print(f"Groups too small to have a text in it: {empty:,} of {len(sample.groups):,}.")
    print(*sample.notes, sep="\n")


if __name__ == "__main__":
    main()
