"""Estimate each label's share of a file, overall and by group, with 95% intervals.

persuasion analyse MODEL posts.csv --labelled sheet.csv --by source --by date:month
persuasion analyse MODEL posts.csv --labelled sheet.csv --by source,date:year    both at once
persuasion analyse MODEL posts.csv --labelled sheet-1.csv --labelled sheet-2.csv    two coders
persuasion analyse MODEL reports/ --by document       without a sample, only what the model flagged

The sheet is a random sample that you have labelled: see `persuasion sample`.
"""

import argparse
import json
import shlex
import sys
from pathlib import Path

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.cli import arguments


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("analyse", __doc__)
    parser.add("model", "MODEL", arguments.MODEL_HELP)
    parser.add("file", "FILE", "the texts to analyse: a table, a document or a folder")
    meaning = "a random sample of FILE that you have labelled, or one coder's sheet of it"
    parser.add_repeated("--labelled --labeled", "SHEET", meaning)
    meaning = "the column in whose groups you drew SHEET, or `none` if you drew from all rows"
    parser.add_repeated("--sampled-by", "COLUMN", meaning)
    parser.add_by_hand()
    parser.add_groups("a column, for each of whose values the shares are given")
    parser.add_repeated("--label", "NAME", "a label to plot and compare, in place of the commonest")
    parser.add_output(
        "DIR", "the report's folder; default: `reports/NAME-analysis`, by FILE's name"
    )
    parser.add_json()
    parser.add_overwrite()
    parser.add_any_language()
    parser.add_model_options()
    parser.add_layout("reading FILE, and the labels of SHEET")
    return parser


def main(argv: list[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    options = make_parser().parse_intermixed_args(argv)
    with console.command():
        _analyse(options, shlex.join(["persuasion", "analyse", *argv]))


def _analyse(options: argparse.Namespace, command: str) -> None:
    from persuasion.analysis.estimate_shares import estimate_shares
    from persuasion.reports import analysis_report

    folder = options.output or Path("reports") / f"{Path(options.file).resolve().stem}-analysis"
    if folder.is_file() or folder.suffix == ".html":
        raise UserError(
            f"A report is a folder, with report.html in it. Give -o {folder.with_suffix('')}."
        )
    model = arguments.model_of(options, options.model)
    findings = estimate_shares(
        model,
        options.file,
        by=options.by,
        labelled=options.labelled,
        layout=arguments.layout_of(options),
        dates=options.dates,
        any_language=options.any_language,
        labels=options.label,
        sampled_by=",".join(options.sampled_by) or None,
        by_hand=options.by_hand,
    )
    findings.command = command
    page = analysis_report.write_findings(findings, folder, options.overwrite)
    if options.json:
        print(json.dumps(findings.to_dict(), indent=2))
    else:
        print(analysis_report.for_the_terminal(findings))
    for line in (*findings.notes, *(f"Warning: {warning}" for warning in findings.warnings)):
        console.log.info(line)
    (console.log.info if options.json else print)(f"The report is in {page}")


if __name__ == "__main__":
    main()
