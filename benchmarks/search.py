"""Compare a search with the full grid over its space: best validation hF1 for the epochs spent.

    persuasion train sweeps=screen data=semeval2021
    python -m benchmarks.search screen

Nothing trains. A search judges a finished run's epochs as it would live ones, so the real study,
sampler and pruner are run over the grid's runs, once for each sampler seed.
"""

import argparse
import tempfile
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from statistics import mean, median

from persuasion.base import console
from persuasion.base.errors import Pruned, UserError
from persuasion.base.escaping import markdown_table
from persuasion.catalog.manifest import Manifest
from persuasion.catalog.search_space import Space
from persuasion.catalog.study import Study
from persuasion.config.settings import REPEATS
from persuasion.config.sweep_options import SearchOptions
from persuasion.runs.folder import Run
from persuasion.sweeps.attempts import claim
from persuasion.sweeps.axes import varying_keys

SHARES = (1 / 6, 1 / 4, 1 / 3, 1 / 2, 1)  # of the grid's epochs

Grid = dict[frozenset[tuple[str, str]], list[Run]]  # each setting's runs
Course = list[tuple[int, float]]  # each complete trial: the epochs spent by its end, and its score


def read_grid(name: str, output_dir: Path) -> tuple[Space, Grid]:
    grids = [grid for grid in Manifest.all_in(output_dir) if name in (grid.name, grid.path.stem)]
    if not grids or not all(map(grids[-1].run_of, grids[-1].cells)):
        raise UserError(f"{output_dir} has no finished grid called {name!r}. Train it first.")
    cells = grids[-1].cells
    keys = sorted(set(varying_keys([cell.overrides for cell in cells])) - set(REPEATS))
    grid: Grid = {}
    for cell in cells:
        setting = frozenset((key, cell.overrides[key]) for key in keys)
        grid.setdefault(setting, []).append(Run(output_dir / str(cell.run)))
    return {key: list(dict.fromkeys(cell.overrides[key] for cell in cells)) for key in keys}, grid


def replay(space: Space, grid: Grid, options: SearchOptions) -> tuple[Course, int]:
    """Search to the end of the space, and return its course and all the epochs that it spent."""
    with tempfile.TemporaryDirectory() as folder:
        study = Study(Path(folder), "replay", "", space, {}, [{}], options)
        study.write()
        while attempt := claim(study, None):
            with closing(attempt):
                runs = grid[frozenset(attempt.overrides.items())]
                for run in runs:
                    try:
                        attempt.add(run, last=run is runs[-1])
                    except Pruned:
                        attempt.give_up(None, failed=False)
                        break
        trials = study.trials()
    spent = list(accumulate(trial.epochs for trial in trials))
    return [(spent[t.number], t.score or 0.0) for t in trials if t.state == "complete"], spent[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep")
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    parser.add_argument("--seeds", type=int, default=50)
    options = parser.parse_args()
    space, grid = read_grid(options.sweep, options.runs)
    best = max(mean(run.validation_score for run in runs) for runs in grid.values())
    epochs = sum(len(run.record.history) for runs in grid.values() for run in runs)
    print(f"The grid: {len(grid)} settings, {epochs} epochs, best validation hF1 {best:.4f}.")

    columns = {}
    for name, choices in {
        "the grid, in random order": {"prune": False, "random_trials": len(grid)},
        "TPE": {"prune": False},
        "TPE with pruning": {},
    }.items():
        searches = [
            replay(space, grid, SearchOptions(seed=seed, **choices))  # type: ignore[arg-type]
            for seed in range(options.seeds)
        ]
        totals = [total for _, total in searches]
        print(f"{name}: {median(totals):g} epochs in all ({min(totals)} to {max(totals)})")
        columns[name] = [
            _cell([course for course, _ in searches], round(share * epochs), best)
            for share in SHARES
        ]
    budgets = [str(round(share * epochs)) for share in SHARES]
    rows = [list(row) for row in zip(budgets, *columns.values(), strict=True)]
    print(f"Mean best score, and how many of {options.seeds} searches have the grid's best:")
    print(markdown_table(["epochs", *columns], rows))


def _cell(courses: list[Course], budget: int, best: float) -> str:
    scores = [
        max((score for spent, score in course if spent <= budget), default=0.0)
        for course in courses
    ]
    return f"{mean(scores):.4f} ({sum(score == best for score in scores)})"


if __name__ == "__main__":
    with console.command():
        main()
