"""Write tables and figures from finished runs, as Markdown, CSV, LaTeX and one HTML page.

persuasion report                 every run in the folder
persuasion report table5          a sweep, beside the paper's table if it has one
persuasion report search          the latest search: its history, what mattered, and its winner
persuasion report runs/vote       one run or ensemble
persuasion report grid head=flat --top 5 --columns model,loss,hF1,interval
"""

from pathlib import Path

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.cli import arguments


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("report", __doc__)
    parser.add_argument("words", metavar="SWEEP|key=value", nargs="*", help="filters are as in ls")
    arguments.add_runs(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="default: reports/<name>")
    arguments.add_overwrite(parser)
    parser.add_argument("--no-baselines", action="store_true", help="do not train missing ones")
    chosen = parser.add_argument_group("the main table, in LaTeX and on the terminal")
    chosen.add_argument("--rows", metavar="1,4-6", help="by their numbers")
    chosen.add_argument("--top", type=arguments.count, metavar="N", help="the best on validation")
    chosen.add_argument("--columns", metavar="A,B", help="by their titles")
    options = parser.parse_intermixed_args(argv)
    with console.command():
        from persuasion.reports import excerpts
        from persuasion.reports.assemble import assemble
        from persuasion.reports.corpus_tables import TABLE_NAMES
        from persuasion.reports.report_folder import write_report
        from persuasion.reports.selection import add_baselines, select
        from persuasion.sweeps.lookup import names_and_conditions

        names, conditions = names_and_conditions(options.words, options.runs)
        if len(names) > 1:
            raise UserError("Give one sweep or run, and any filters as key=value.")
        selection = select(names[0] if names else None, options.runs, conditions)
        add_baselines(selection, train_missing=not options.no_baselines)
        document = assemble(selection)
        for table in document.main_tables:
            excerpts.choose(table, options.rows, options.top, options.columns)
        folder = options.output or Path("reports") / selection.folder_name
        write_report(document, folder, options.overwrite, bool(selection.runs))
        by_corpus = [table for table in document.tables if table.name in TABLE_NAMES]
        shown = map(excerpts.printed, [*document.main_tables, *by_corpus])
        print(*shown, *document.warnings, sep="\n")
        print(f"The report is in {folder / 'report.html'}")
        for line in document.gaps:
            print(line)


if __name__ == "__main__":
    main()
