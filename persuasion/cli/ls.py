"""List runs, the best on validation first.

persuasion ls                                   every run in runs/
persuasion ls grid                              those of a sweep or a search
persuasion ls head=flat lr=1e-4,3e-4 'model!=bert*' state=finished weights=yes
persuasion ls tags=paper 'tags!=draft' 'note=*warmup*'
"""

import json

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.catalog import filters, run_names
from persuasion.cli import arguments
from persuasion.reports import run_listing
from persuasion.runs.listing import all_runs


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("ls", __doc__)
    meaning = "sweeps or searches to list, and filters on their settings; default: all runs"
    parser.add("words", "SWEEP|key=value", meaning, nargs="*")
    parser.add_count("--top", "list only the first N runs of each table")
    parser.add_json()
    parser.add_runs()
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_intermixed_args(argv)
    with console.command():
        names, conditions = filters.names_and_conditions(options.words, options.runs)
        runs = [run for name in names for run in run_names.runs_called(name, options.runs)]
        runs = list(dict.fromkeys(runs)) if names else all_runs(options.runs)
        if not runs and not options.json:
            raise UserError(f"{options.runs} has no run. Train first, or give --runs DIR.")
        tables = run_listing.tables_of(filters.matching(runs, conditions), options.top)
        if options.json:
            all_rows = [row for _, rows in tables for row in rows]
            print(json.dumps(all_rows, indent=2, ensure_ascii=False))
        else:
            texts = [run_listing.as_text(title, rows) for title, rows in tables]
            print("\n\n".join(texts) or "No run matches.")


if __name__ == "__main__":
    main()
