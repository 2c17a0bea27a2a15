"""Write tables and figures from finished runs, as Markdown, CSV, LaTeX and one HTML page.

persuasion report                 every run in the folder
persuasion report table5          a sweep, beside the paper's table if it has one
persuasion report search          the latest search: its history, what mattered, and its winner
persuasion report runs/vote       one run or ensemble
persuasion report grid --against loss=bce    which rows really differ from that one
persuasion report grid head=flat --top 5 --columns model,loss,hF1,interval
"""

from pathlib import Path

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.cli import arguments


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("report", __doc__)
    meaning = "a sweep, a search or a run, and filters as for `ls`; default: all runs"
    parser.add("words", "SWEEP|key=value", meaning, nargs="*")
    parser.add_runs()
    parser.add_output("DIR", "the report's folder; default: one in `reports/`, named after SWEEP")
    parser.add_overwrite()
    parser.add_flag("--no-baselines", "do not train the baselines that are missing")
    meaning = (
        "test each row against this one: a run, `best`, or filters such as 'loss=bce head=flat'"
    )
    parser.add("--against", "RUN", meaning)
    parser.section("the main table, in LaTeX and on the terminal")
    parser.add("--rows", "1,4-6", "the rows to show in the main table, by their numbers")
    parser.add_count("--top", "show only the N best rows on validation in the main table")
    parser.add("--columns", "A,B", "the columns to show in the main table, by their titles")
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_intermixed_args(argv)
    with console.command():
        from persuasion.catalog.filters import names_and_conditions
        from persuasion.reports import excerpts
        from persuasion.reports.against import compare_rows
        from persuasion.reports.assemble import assemble
        from persuasion.reports.reference import find_reference
        from persuasion.reports.report_folder import write_report
        from persuasion.reports.selection import add_baselines, select

        names, conditions = names_and_conditions(options.words, options.runs)
        if len(names) > 1:
            raise UserError("Give one sweep or run, and any filters as key=value.")
        selection = select(names[0] if names else None, options.runs, conditions)
        add_baselines(selection, train_missing=not options.no_baselines)
        reference = None if options.against is None else find_reference(options.against, selection)
        document = assemble(selection)
        if reference:
            compare_rows(document, reference)
        for table in document.main_tables:
            excerpts.choose(table, options.rows, options.top, options.columns)
        folder = options.output or Path("reports") / selection.folder_name
        write_report(document, folder, options.overwrite, bool(selection.runs))
        print(*excerpts.for_the_terminal(document), sep="\n")
        print(f"The report is in {folder / 'report.html'}")
        for line in document.gaps:
            print(line)


if __name__ == "__main__":
    main()
