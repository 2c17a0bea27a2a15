"""From what a user calls a run or a sweep to its folders."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from persuasion.base.console import counted, log
from persuasion.base.errors import UserError, did_you_mean, some
from persuasion.config.settings import EXECUTION_KEYS, REPEATS
from persuasion.formats.early_runs import was_outranked
from persuasion.formats.saved_model import DESCRIPTION
from persuasion.hub import fetch_saved_model
from persuasion.runs.choices import choices_with_repeats
from persuasion.runs.folder import Run, all_runs, whole_runs
from persuasion.runs.groups import FOR_A_STUDENT, Group, grouped
from persuasion.runs.ranking import best_first, complete_rankings
from persuasion.scoring.objective import title_of
from persuasion.sweeps.manifest import AFTER, Manifest

if TYPE_CHECKING:
    from persuasion.inference.model import Model
    from persuasion.sweeps.study import Study

BEST = "best"
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?")
# Commands that differ only in these keys fill different cells of one table.
NARROWING = {"model", "style", "loss", "head", "vision", "jobs", *REPEATS, *EXECUTION_KEYS}


def find_run(name: Path | str, runs: Path | str = "runs") -> Run:
    """A finished run by its folder, the start of its hash, `best`, `best:SWEEP` or its sweep."""
    return Run.open(find_folder(name, Path(runs)))


def load(
    path: Path | str,
    trust_code: bool = False,
    precision: str | None = None,
    runs: Path | str = "runs",
) -> "Model":
    """Open a saved model, an ONNX export or a hub id, or a run or an ensemble by any of its names.

    A model that would import code from outside persuasion, or read files outside its folder,
    needs `trust_code=True`. It computes in `precision`: fp32, bf16, int8 for frozen layers, or
    auto for the quicker of the first two. By default that is as it was trained, but fp32 on a
    device without instructions for that.
    """
    from persuasion.inference import opening

    folder = find_folder(path, Path(runs))
    # A slip in a path must not be sent to the hub.
    local = folder.exists() or folder.parent.exists() or folder.parent.name == Path(runs).name
    if isinstance(path, str) and not local and HUB_ID.fullmatch(path):
        folder = fetch_saved_model(path, DESCRIPTION)
    model = opening.load(folder, trust_code, precision)
    systems = (one.system for one in model.singles if one.system)
    if precision == "int8" and not any(one.settings.model.freeze for one in systems):
        log.warning(
            "The precision int8 changes nothing here: it is for a run with frozen layers. To round "
            "a whole model, use `persuasion export RUN --to onnx --int8`."
        )
    return model


def find_folder(name: Path | str, output_dir: Path) -> Path:
    first, *others = find_folders(name, output_dir)
    if others:
        hashes = " ".join(Run(folder).hash for folder in (first, *others))
        where = "" if output_dir == Path("runs") else f" --runs {shlex.quote(str(output_dir))}"
        raise UserError(
            f"{name} is a setting on {len(others) + 1} folds. Name one of them ({hashes}), "
            f"or join them: persuasion ensemble {name}{where} -o DIR"
        )
    return first


def find_earlier(key: str, name: str, output_dir: Path) -> Path:
    """For `model.KEY`. A repeated command must not take its own run for the best."""
    run = Run(find_folder(name, output_dir))
    is_best = name.partition(":")[0] == BEST and run.finished and not run.is_ensemble
    if is_best and (earlier := getattr(run.record.settings.model, key)):
        raise UserError(
            f"{name} is now {run.hash}, which has model.{key} itself. To repeat its command, "
            f"write model.{key}={earlier}. To build on it, write its hash."
        )
    return run.path


def find_folders(name: Path | str, output_dir: Path) -> list[Path]:
    """One folder, or for the best of a cross-validation one for each fold."""
    text, path = str(name), Path(name).expanduser()
    if _is_ours(path):
        return [path]
    if text.partition(":")[0] == BEST:
        return [run.path for run in _best(text, output_dir)]
    if _is_ours(output_dir / text):
        return [output_dir / text]
    if path.exists():
        return [path]  # whoever opens it knows what it lacks
    if not re.fullmatch(r"[0-9a-f]{1,12}", text):
        return [_ensemble_of_sweep(text, output_dir) if is_sweep(text, output_dir) else path]
    found = [run.path for run in all_runs(output_dir) if run.hash.startswith(text)]
    if len(found) > 1:
        raise UserError(f"{text} starts the hashes of {some([p.name for p in found])}. Give more.")
    if not found:
        raise UserError(f"No hash in {output_dir} starts with {text}. See `persuasion ls`.")
    return found


def find_sweep(name: str, output_dir: Path) -> "Study | list[Manifest] | None":
    """The latest search or grid of that name, with the grids that only narrow it differently."""
    known: list[Manifest | Study] = [*Manifest.called(name, output_dir)]
    if any(output_dir.glob("searches/*.json")):  # Optuna is slow to import
        from persuasion.sweeps import study

        known += study.Study.called(name, output_dir)
    if not known:
        return None
    latest = max(known, key=lambda one: one.updated_at)
    if not isinstance(latest, Manifest):
        return latest
    grids = [one for one in known if isinstance(one, Manifest)]
    together = [one for one in grids if _conditions(one) == _conditions(latest)]
    return [latest] if latest.name in ("grid", "grid-folds") else together


def records_of(name: str, output_dir: Path) -> "list[Manifest | Study]":
    """Return the records of its grids, or of its search and the grid with which that went on."""
    sweep = find_sweep(name, output_dir) or []
    return [*sweep] if isinstance(sweep, list) else [sweep, *_grids_after(sweep)]


def record_names(output_dir: Path) -> set[str]:
    """Return the name of every grid and search, each with its hash."""
    paths = (*output_dir.glob("sweeps/*.json"), *output_dir.glob("searches/*.json"))
    return {path.stem for path in paths}


def runs_of_sweep(name: str, output_dir: Path) -> list[Run] | None:
    """Those that have a folder, finished or not, and the ensembles of them."""
    if (sweep := find_sweep(name, output_dir)) is None:
        return None
    if isinstance(sweep, list):
        names = [cell.run for grid in sweep for cell in grid.cells if cell.run]
    else:
        names = [run for trial in sweep.trials() for run in trial.runs]
        names += [cell.run for grid in _grids_after(sweep) for cell in grid.cells if cell.run]
    runs = [Run(output_dir / one) for one in dict.fromkeys(names) if (output_dir / one).is_dir()]
    return runs + ensembles_of(runs, output_dir)


def runs_called(name: str, output_dir: Path) -> list[Run]:
    """Those of a sweep, or else of a run's name."""
    if is_sweep(name, output_dir):
        return runs_of_sweep(name, output_dir) or []
    folders = find_folders(name, output_dir)
    if not all(map(_is_ours, folders)):
        raise no_such_sweep(name, output_dir)
    return list(map(Run, folders))


def ensembles_of(members: Sequence[Run], output_dir: Path) -> list[Run]:
    names = {run.name for run in members}
    others = (run for run in all_runs(output_dir) if run.name not in names and run.readable)
    return [run for run in others if run.is_ensemble and set(run.record.members) <= names]


def matching(runs: Sequence[Run], conditions: Sequence[str]) -> list[Run]:
    """Each condition is `key=a,b` or `key!=a,b`, and a value may hold `*`."""

    def fits(value: str, wanted: str) -> bool:
        try:
            return float(value) == float(wanted)
        except ValueError:
            return value == wanted or fnmatchcase(value.lower(), wanted.lower())

    facts = [facts_of(run) for run in runs] if conditions else [{}] * len(runs)
    kept = list(zip(runs, facts, strict=True))
    for condition in conditions:
        if not (found := re.fullmatch(r"(.+?)(!?)=(.*)", condition)):
            raise UserError(f"{condition!r} is no filter. Write key=value, or key!=value.")
        key, negated, values = found.groups()
        if key not in (known := {key for one in facts for key in one}):
            raise UserError(f"No run has a setting {key!r}.{did_you_mean(key, known)}")
        wanted = [values, *values.split(",")]
        kept = [
            (run, one)
            for run, one in kept
            if (key in one and any(fits(one[key], value) for value in wanted)) != bool(negated)
        ]
    return [run for run, _ in kept]


def facts_of(run: Run) -> dict[str, str]:
    weights = "yes" if run.model.is_dir() else "no"
    return choices_with_repeats(run) | {"state": run.state, "weights": weights}


def names_and_conditions(words: Sequence[str], output_dir: Path) -> tuple[list[str], list[str]]:
    """A run's folder may have `=` in its name."""
    names = [w for w in words if "=" not in w or _is_ours(Path(w)) or _is_ours(output_dir / w)]
    return names, [word for word in words if word not in names]


def is_sweep(name: str, output_dir: Path) -> bool:
    """A sweep may be called `best`, but that name means the best run."""
    return name != BEST and name in _sweep_names(output_dir)


def sweeps_in(output_dir: Path) -> dict[str, bool]:
    """Every name, and whether it is its sweep's shortest. An earlier namesake needs its hash."""
    names = sorted(_sweep_names(output_dir), key=len)
    short = [name for name in names if not re.search(r"-[0-9a-f]{12}$", name)]
    latest = (find_sweep(name, output_dir) or [] for name in short)
    covered = {one.path.stem for own in latest for one in (own if isinstance(own, list) else [own])}
    return {name: name not in covered for name in sorted(names)}


def no_such_sweep(name: str, output_dir: Path) -> UserError:
    names = _sweep_names(output_dir)
    return UserError(
        f"{output_dir} has no sweep or run called {name!r}.{did_you_mean(name, names)} "
        "Train it first, or give --runs DIR."
    )


def described(ranking: Sequence[Group]) -> str:
    """What its runs have in common, and those of other rankings lack."""
    if (best := ranking[0]).record.data.described:
        return "descriptions alone, without a score"
    folds = f" in {len(best.folds)} folds" if len(best.folds) > 1 else ""
    examples = sum(best.examples("validation").values())
    name = best.record.data.name
    return f"{name}, by {title_of(best.metric)} on {examples:,} validation examples{folds}"


def _best(name: str, output_dir: Path) -> list[Run]:
    """The setting with the best mean over its seeds and folds, and on each fold its best seed."""
    sweep = name.partition(":")[2]
    if sweep and (grids := _last_grids(sweep, output_dir)) and grids[0].name.endswith(AFTER):
        sweep = grids[0].path.stem  # a search that went on has chosen already
    runs = runs_of_sweep(sweep, output_dir) if sweep else whole_runs(output_dir)
    if runs is None:
        raise no_such_sweep(sweep, output_dir)
    runs = [run for run in runs if run.readable and run.record.sweep != FOR_A_STUDENT]
    if not (found := complete_rankings(grouped(runs))):
        raise UserError(f"{name}: no run in {output_dir} is finished. Train, or give --runs DIR.")
    if len(found) > 1:
        winners = (f"  {top_runs(one[0])[0].hash}  {described(one)}" for one in found)
        raise UserError(
            f"{name} is ambiguous: these runs differ in their validation data or metric. "
            f"{'Name' if sweep else 'Write best:SWEEP, or name'} one of these winners:\n"
            + "\n".join(winners)
        )
    first, *others = map(top_runs, found[0])
    kept = [one for one in others if one[0].model.is_dir()]
    runs = first
    if not first[0].model.is_dir() and was_outranked(
        first[0].record, [one[0].record for one in kept]
    ):
        log.info("%s ranks first, but an earlier release freed its weights.", first[0].name)
        runs = kept[0]
    rivals = counted(len(found[0]), "setting")
    log.info("%s is %s, of %s on %s.", name, runs[0].name, rivals, described(found[0]))
    return runs


def _ensemble_of_sweep(name: str, output_dir: Path) -> Path:
    """The one that its latest command ended with, or its only run."""
    grids = _last_grids(name, output_dir)
    if grids and (made := grids[0].ensemble) and Run(output_dir / made).finished:
        return output_dir / made
    cells = {cell.run for grid in grids for cell in grid.cells}
    if len(cells) == 1 and (only := Run(output_dir / str(*cells))).finished:
        return only.path
    found = [
        run.path
        for run in ensembles_of([Run(output_dir / one) for one in cells if one], output_dir)
        if set(run.record.members) == cells and run.name.endswith(run.hash)
    ]
    if len(found) > 1:
        raise UserError(f"The sweep {name} made {some([p.name for p in found])}. Name one.")
    if not found:
        raise UserError(
            f"{name} is a sweep without an ensemble. Finish it with ensemble.method, or write "
            f"best:{name} for its best run."
        )
    return found[0]


def _last_grids(name: str, output_dir: Path) -> list[Manifest]:
    """The grid with which the latest command of that sweep ended, if there is one."""
    sweep = find_sweep(name, output_dir) or []
    return sweep[-1:] if isinstance(sweep, list) else _grids_after(sweep)


def _grids_after(search: "Study") -> list[Manifest]:
    """The one with which its latest command went on, if it did."""
    grids = Manifest.called(search.name + AFTER, search.output_dir)[-1:]
    return [grid for grid in grids if grid.updated_at > search.updated_at]


def top_runs(group: Group) -> list[Run]:
    """Its best seed on each fold."""
    by_fold = {
        run.record.splits["validation"].hash: run for run in reversed(best_first(group.runs))
    }
    return sorted(by_fold.values(), key=lambda run: run.name)


def _sweep_names(output_dir: Path) -> set[str]:
    return {name for full in record_names(output_dir) for name in (full, full.rpartition("-")[0])}


def _is_ours(folder: Path) -> bool:
    """A run, finished or not, or a saved model."""
    signs = ("result.json", "config.yaml", "persuasion.json", "model/persuasion.json")
    return any((folder / sign).is_file() for sign in signs)


def _conditions(manifest: Manifest) -> set[str]:
    return {one for one in manifest.arguments if one.partition("=")[0] not in NARROWING}
