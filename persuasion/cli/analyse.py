"""Estimate each label's share of a file, overall and by group, with 95% intervals.

persuasion analyse MODEL posts.csv --labelled sheet.csv --by source --by date:month
persuasion analyse MODEL posts.csv --labelled sheet.csv --by source,date:year    both at once
persuasion analyse MODEL reports/ --by document       without a sample, only what the model flagged

The sheet is a random sample that you have labelled: see `persuasion sample`.
"""

import argparse
import json
from pathlib import Path

from persuasion.base import console
from persuasion.base.errors import UserError, did_you_mean
from persuasion.cli import arguments
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading.names import fold


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("analyse", __doc__)
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("file", metavar="FILE", help="a table, a document or a folder")
    add("--labelled", "--labeled", metavar="SHEET", help="a labelled random sample of FILE")
    add(
        "--sampled-by",
        action="append",
        default=[],
        metavar="COLUMN",
        help="if you drew SHEET within its groups; or `none`; may be repeated",
    )
    arguments.add_by_hand(parser)
    arguments.add_groups(parser, "give the shares in each of its groups")
    add(
        "--label",
        action="append",
        default=[],
        help="one to plot and compare; default: the most frequent",
    )
    add("-o", "--output", type=Path, metavar="DIR", help="default: reports/<FILE's name>")
    add("--json", action="store_true", help="print all figures as JSON instead")
    arguments.add_overwrite(parser)
    arguments.add_any_language(parser)
    arguments.add_model(parser)
    arguments.add_layout(parser, "reading FILE, and the labels of SHEET")
    options = parser.parse_intermixed_args(argv)
    with console.command():
        _analyse(options)


def _analyse(options: argparse.Namespace) -> None:
    from persuasion.analysis.analysing import estimate_shares
    from persuasion.reports import analysis_report

    folder = options.output or Path("reports") / f"{Path(options.file).resolve().stem}-analysis"
    if folder.is_file() or folder.suffix == ".html":
        raise UserError(
            f"A report is a folder, with report.html in it. Give -o {folder.with_suffix('')}."
        )
    model = arguments.model_of(options, options.model)
    found = estimate_shares(
        *(model, options.file, options.by, options.labelled, arguments.layout_of(options)),
        *(options.dates, options.any_language),
        [_known(label, model.taxonomy) for label in options.label],
        *(",".join(options.sampled_by) or None, options.by_hand),
    )
    page = analysis_report.write_findings(found, folder, options.overwrite)
    if options.json:
        print(json.dumps(found.to_dict(), indent=2))
    else:
        print(analysis_report.for_the_terminal(found))
    for line in (*found.notes, *(f"Warning: {warning}" for warning in found.warnings)):
        console.log.info(line)
    (console.log.info if options.json else print)(f"The report is in {page}")


def _known(name: str, taxonomy: Taxonomy) -> str:
    for label in taxonomy.labels:
        if fold(label) == fold(name):
            return label
    raise UserError(
        f"--label: the model has no label {name!r}.{did_you_mean(name, taxonomy.labels)}"
    )


if __name__ == "__main__":
    main()
