"""Rebuild one of the papers' tables: check the data, train the sweep and write the report.

  persuasion reproduce table5                                    needs the SemEval-2024 data
  persuasion reproduce table2 data=semeval2021 model=minilm recipe=small

table1, table2, table4 and table5 are those of Wunderle et al.; fralak is both tables of Laken.
Run the same command again to resume.
"""

from pathlib import Path

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.cli import arguments, report, train

SWEEPS = {"table1": "table2", **{name: name for name in ("table2", "table4", "table5", "fralak")}}
VOTES = 2  # of four members, as in the paper


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("reproduce", __doc__)
    parser.add("table", None, "the table to rebuild", choices=SWEEPS)
    parser.add("overrides", "key=value", "settings to change, as for `train`", nargs="...")
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_args(argv)
    overrides = options.overrides
    settings = dict(override.split("=", 1) for override in overrides if "=" in override)
    with console.command():
        if "data" not in settings:
            overrides = [*overrides, "data=semeval2024"]
        if settings.get("data", "semeval2024") == "semeval2024":
            _require_2024_data(options.table)
        failed = _sweep([*overrides, f"sweeps={SWEEPS[options.table]}"])
        if settings.get("dry_run", "").lower() != "true":
            output_dir = Path(settings.get("output_dir", "runs")).expanduser()
            failed |= not _write_report(options.table, output_dir)
    if failed:
        raise SystemExit(1)


def _require_2024_data(table: str) -> None:
    from persuasion.corpora import semeval2024
    from persuasion.corpora.builtin.entry import data_root

    try:
        semeval2024.files(data_root() / "semeval2024")
    except UserError as error:
        commands = (f"  make reproduce-{table} DATA={name}" for name in ("semeval2021", "demo"))
        raise UserError("\n".join([str(error), *commands])) from None


def _sweep(overrides: list[str]) -> bool:
    """Train a sweep, and return whether a cell failed for more than a missing model."""
    from persuasion.sweeps.summary import FAILED, ONLY_MODELS_MISSING

    try:
        train.main(overrides)
    except SystemExit as stop:
        if stop.code not in (FAILED, ONLY_MODELS_MISSING):
            raise
        return stop.code == FAILED
    return False


def _write_report(table: str, output_dir: Path) -> bool:
    """Write the report, and return whether it has any result."""
    from persuasion.pipeline.ensembles import EnsemblePlan
    from persuasion.pipeline.scheduler import finish
    from persuasion.reports.selection import select

    selection = select(table, output_dir)
    members = [run for run in selection.runs if not run.is_ensemble]
    if SWEEPS[table] == "table2" and len(members) >= VOTES and not selection.missing:
        console.log.info("Ensemble: %s", finish(EnsemblePlan(members, "vote", VOTES)).path)
    report.main([table, "--runs", str(output_dir)])
    return bool(members)


if __name__ == "__main__":
    main()
