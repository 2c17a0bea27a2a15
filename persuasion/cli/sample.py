"""Draw a random sample of a file, for a person to label. It shows no model's guesses.

persuasion sample posts.csv -n 200 -o sheet.csv                 with an empty `labels` column
persuasion sample posts.csv -n 200 -o sheet.xlsx --by source    a column for each label
persuasion sample posts.csv -n 200 -o tasks.json                for Label Studio
persuasion sample posts.csv -n 300 -o sheet.csv                 adds 100 rows, and keeps the labels
"""

import argparse
from pathlib import Path

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.cli import arguments
from persuasion.reading.taxonomies import taxonomy_for

MOST_GROUPS = 20  # that are listed


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("sample", __doc__)
    add = parser.add_argument
    add("file", metavar="FILE", help="a table, a document or a folder")
    add("-n", "--size", type=arguments.count, default=200, metavar="N", help="in all; default: 200")
    add("-o", "--output", type=Path, default=Path("sheet.csv"), help="a .csv, .xlsx or .json file")
    arguments.add_seed(parser)
    arguments.add_groups(parser, "give each of its groups its share")
    add("--taxonomy", help="a file or a model, for the labels to offer; default: the 20 techniques")
    add("--descriptions", type=Path, metavar="FILE", help="YAML: `label: a sentence`")
    arguments.add_runs(parser)
    arguments.add_layout(parser, "reading FILE")
    options = parser.parse_args(argv)
    with console.command():
        _sample(options)


def _sample(options: argparse.Namespace) -> None:
    from persuasion.analysis.sampling import draw_sample

    if (choice := arguments.taxonomy_of(options)) == "infer":
        raise UserError("A sample has no labels to infer from. Give --taxonomy a file or a model.")
    found = draw_sample(
        *(options.file, options.size, options.output, options.by, options.seed),
        taxonomy_for(choice, options.path_separator) if choice else None,
        *(options.descriptions, arguments.layout_of(options), options.dates),
    )
    has = f"{options.output} has {found.kept + found.added:,} of the {found.texts:,} texts"
    if not found.added:
        print(f"{has} already, and stays as it is. For a new sample, give -o another name.")
        return
    print(f"{has}, the last {found.added:,} of them new." if found.kept else f"{has}.")
    largest = sorted(found.groups, key=lambda name: -found.groups[name][1])[:MOST_GROUPS]
    rows = [
        [console.one_line(name, 60), *(f"{count:,}" for count in counts)]
        for name, counts in found.groups.items()
        if name in largest
    ]
    if rows:
        print(console.plain_table(["group", "drawn", "texts"], rows))
    if empty := sum(not drawn for drawn, _ in found.groups.values()):
        print(f"Groups too small to have a text in it: {empty:,} of {len(found.groups):,}.")
    print(*found.notes, sep="\n")


if __name__ == "__main__":
    main()
