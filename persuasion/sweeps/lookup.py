"""This module finds runs by the names that users give them."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from persuasion.base.console import log, pluralize
from persuasion.base.errors import UserError, did_you_mean, first_few
from persuasion.config.settings import EXECUTION_KEYS, REPEATS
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
    """Find a finished run by any of its names.

    Args:
        name: Its folder, the start of its hash, `"best"`, `"best:SWEEP"`, or the name of a sweep
            that ended in one run or ensemble.
        runs: The folder that holds the runs.

    Returns:
        The run.

    Raises:
        UserError: No finished run has that name, or several have.

    Examples:
        >>> import persuasion
        >>> _ = persuasion.run(persuasion.compose("data=demo", "system=tfidf", "tracking=false"))
        >>> persuasion.find_run("best").result["axes"]["system"]
        'tfidf'
    """
    return Run.open(find_folder(name, Path(runs)))


def load(
    path: Path | str,
    trust_code: bool = False,
    precision: str | None = None,
    runs: Path | str = "runs",
) -> "Model":
    """Open a model, to label texts with it.

    Args:
        path: The folder of a saved model or an ONNX export, a hub id, or any name that `find_run`
            takes for a run or an ensemble.
        trust_code: Whether the model may import code from outside persuasion, and read files
            outside its folder.
        precision: `"fp32"`, `"bf16"`, `"int8"` for frozen layers, or `"auto"` for the quicker of
            the first two. By default it is as the model was trained, but fp32 on a device without
            instructions for that.
        runs: The folder in which names such as `"best"` are looked up.

    Returns:
        The model.

    Raises:
        UserError: There is no such model, it is damaged, or it needs `trust_code`.

    Examples:
        >>> import persuasion
        >>> _ = persuasion.run(persuasion.compose("data=demo", "system=tfidf", "tracking=false"))
        >>> model = persuasion.load("best")
        >>> "Pathos" in model.predict("These crooked liars are ruining our town!").probabilities
        True
    """
    from persuasion.inference import opening

    folder = find_folder(path, Path(runs))
    # A slip in a path must not be sent to the hub.
    local = folder.exists() or folder.parent.exists() or folder.parent.name == Path(runs).name
    if isinstance(path, str) and not local and HUB_ID.fullmatch(path):
        folder = fetch_saved_model(path, DESCRIPTION)
    model = opening.load(folder, trust_code, precision)
    systems = (single.system for single in model.singles if single.system)
    if precision == "int8" and not any(system.settings.model.freeze for system in systems):
        log.warning(
            "The precision int8 changes nothing here: it is for a run with frozen layers. To round "
            "a whole model, use `persuasion export RUN --to onnx --int8`."
        )
    return model


def find_folder(name: Path | str, output_dir: Path) -> Path:
    """Return the one folder that a name stands for, and raise if it stands for several folds."""
    first, *others = find_folders(name, output_dir)
    if others:
        hashes = " ".join(Run(folder).hash for folder in (first, *others))
        runs_flag = "" if output_dir == Path("runs") else f" --runs {shlex.quote(str(output_dir))}"
        raise UserError(
            f"{name} is a setting on {len(others) + 1} folds. Name one of them ({hashes}), "
            f"or join them: persuasion ensemble {name}{runs_flag} -o DIR"
        )
    return first


def find_earlier(key: str, name: str, output_dir: Path) -> Path:
    """Return the run that `model.KEY` names. A repeated command never gets its own run."""
    run = Run(find_folder(name, output_dir))
    is_best = name.partition(":")[0] == BEST and run.finished and not run.is_ensemble
    if is_best and (earlier := getattr(run.record.settings.model, key)):
        raise UserError(
            f"{name} is now {run.hash}, which has model.{key} itself. To repeat its command, "
            f"write model.{key}={earlier}. To build on it, write its hash."
        )
    return run.path


def find_folders(name: Path | str, output_dir: Path) -> list[Path]:
    """Return the folder that a name stands for, or each fold's for a best cross-validation."""
    text, path = str(name), Path(name).expanduser()
    if _is_run_or_model(path):
        return [path]
    if text.partition(":")[0] == BEST:
        return [run.path for run in _best(text, output_dir)]
    if _is_run_or_model(output_dir / text):
        return [output_dir / text]
    if path.exists():
        return [path]  # whoever opens it knows what it lacks
    if not re.fullmatch(r"[0-9a-f]{1,12}", text):
        return [_ensemble_of_sweep(text, output_dir) if is_sweep(text, output_dir) else path]
    folders = [run.path for run in all_runs(output_dir) if run.hash.startswith(text)]
    if len(folders) > 1:
        raise UserError(
            f"{text} starts the hashes of {first_few([folder.name for folder in folders])}. Give more."
        )
    if not folders:
        raise UserError(f"No hash in {output_dir} starts with {text}. See `persuasion ls`.")
    return folders


def find_sweep(name: str, output_dir: Path) -> "Study | list[Manifest] | None":
    """Return the latest search or grid of that name, with the grids that only narrow it."""
    records: list[Manifest | Study] = [*Manifest.called(name, output_dir)]
    if any(output_dir.glob("searches/*.json")):  # Optuna is slow to import
        from persuasion.sweeps import study

        records += study.Study.called(name, output_dir)
    if not records:
        return None
    latest = max(records, key=lambda record: record.updated_at)
    if not isinstance(latest, Manifest):
        return latest
    grids = [record for record in records if isinstance(record, Manifest)]
    together = [grid for grid in grids if _conditions(grid) == _conditions(latest)]
    return [latest] if latest.name in ("grid", "grid-folds") else together


def records_of(name: str, output_dir: Path) -> "list[Manifest | Study]":
    """Return the records of a sweep's grids, or of its search and the grid that followed."""
    sweep = find_sweep(name, output_dir) or []
    return [*sweep] if isinstance(sweep, list) else [sweep, *_grids_after(sweep)]


def record_names(output_dir: Path) -> set[str]:
    """Return the name of every grid and search, each with its hash."""
    paths = (*output_dir.glob("sweeps/*.json"), *output_dir.glob("searches/*.json"))
    return {path.stem for path in paths}


def runs_of_sweep(name: str, output_dir: Path) -> list[Run] | None:
    """Return a sweep's runs that have a folder, finished or not, and their ensembles."""
    if (sweep := find_sweep(name, output_dir)) is None:
        return None
    if isinstance(sweep, list):
        names = [cell.run for grid in sweep for cell in grid.cells if cell.run]
    else:
        names = [run for trial in sweep.trials() for run in trial.runs]
        names += [cell.run for grid in _grids_after(sweep) for cell in grid.cells if cell.run]
    runs = [
        Run(output_dir / folder)
        for folder in dict.fromkeys(names)
        if (output_dir / folder).is_dir()
    ]
    return runs + ensembles_of(runs, output_dir)


def runs_called(name: str, output_dir: Path) -> list[Run]:
    """Return the runs of the sweep with that name, or else the runs that the name stands for."""
    if is_sweep(name, output_dir):
        return runs_of_sweep(name, output_dir) or []
    folders = find_folders(name, output_dir)
    if not all(map(_is_run_or_model, folders)):
        raise no_such_sweep(name, output_dir)
    return list(map(Run, folders))


def ensembles_of(members: Sequence[Run], output_dir: Path) -> list[Run]:
    """Return the ensembles in that folder whose members are all among these runs."""
    names = {run.name for run in members}
    others = (run for run in all_runs(output_dir) if run.name not in names and run.readable)
    return [run for run in others if run.is_ensemble and set(run.record.members) <= names]


def matching(runs: Sequence[Run], conditions: Sequence[str]) -> list[Run]:
    """Return the runs that meet all conditions, each `key=a,b` or `key!=a,b`, with any `*`."""

    def fits(value: str, wanted: str) -> bool:
        try:
            return float(value) == float(wanted)
        except ValueError:
            return value == wanted or fnmatchcase(value.lower(), wanted.lower())

    facts = [facts_of(run) for run in runs] if conditions else [{}] * len(runs)
    remaining = list(zip(runs, facts, strict=True))
    for condition in conditions:
        if not (parsed := re.fullmatch(r"(.+?)(!?)=(.*)", condition)):
            raise UserError(f"{condition!r} is no filter. Write key=value, or key!=value.")
        key, negated, values = parsed.groups()
        if key not in (keys := {key for run_facts in facts for key in run_facts}):
            raise UserError(f"No run has a setting {key!r}.{did_you_mean(key, keys)}")
        alternatives = [values, *values.split(",")]
        remaining = [
            (run, run_facts)
            for run, run_facts in remaining
            if (key in run_facts and any(fits(run_facts[key], value) for value in alternatives))
            != bool(negated)
        ]
    return [run for run, _ in remaining]


def facts_of(run: Run) -> dict[str, str]:
    weights = "yes" if run.model.is_dir() else "no"
    return choices_with_repeats(run) | {"state": run.state, "weights": weights}


def names_and_conditions(words: Sequence[str], output_dir: Path) -> tuple[list[str], list[str]]:
    """Sort a command's words into names and filters. A run's folder may have `=` in its name."""
    names = [
        word
        for word in words
        if "=" not in word or _is_run_or_model(Path(word)) or _is_run_or_model(output_dir / word)
    ]
    return names, [word for word in words if word not in names]


def is_sweep(name: str, output_dir: Path) -> bool:
    """Return whether a sweep has that name. `best` always means the best run."""
    return name != BEST and name in _sweep_names(output_dir)


def sweeps_in(output_dir: Path) -> dict[str, bool]:
    """Return every sweep's names, and whether each is its sweep's shortest."""
    names = sorted(_sweep_names(output_dir), key=len)
    short = [name for name in names if not re.search(r"-[0-9a-f]{12}$", name)]
    latest = (find_sweep(name, output_dir) or [] for name in short)
    covered = {
        record.path.stem
        for sweep in latest
        for record in (sweep if isinstance(sweep, list) else [sweep])
    }
    return {name: name not in covered for name in sorted(names)}


def no_such_sweep(name: str, output_dir: Path) -> UserError:
    names = _sweep_names(output_dir)
    return UserError(
        f"{output_dir} has no sweep or run called {name!r}.{did_you_mean(name, names)} "
        "Train it first, or give --runs DIR."
    )


def described(ranking: Sequence[Group]) -> str:
    """Return what a ranking's runs have in common, and those of other rankings lack."""
    if (best := ranking[0]).record.data.described:
        return "descriptions alone, without a score"
    folds = f" in {len(best.folds)} folds" if len(best.folds) > 1 else ""
    examples = sum(best.examples("validation").values())
    name = best.record.data.name
    return f"{name}, by {title_of(best.metric)} on {examples:,} validation examples{folds}"


def _best(name: str, output_dir: Path) -> list[Run]:
    """Return the best seed on each fold, of the setting with the best mean over its repeats."""
    sweep = name.partition(":")[2]
    if sweep and (grids := _last_grids(sweep, output_dir)) and grids[0].name.endswith(AFTER):
        sweep = grids[0].path.stem  # a search that went on has chosen already
    runs = runs_of_sweep(sweep, output_dir) if sweep else whole_runs(output_dir)
    if runs is None:
        raise no_such_sweep(sweep, output_dir)
    runs = [run for run in runs if run.readable and run.record.sweep != FOR_A_STUDENT]
    if not (rankings := complete_rankings(grouped(runs))):
        raise UserError(f"{name}: no run in {output_dir} is finished. Train, or give --runs DIR.")
    if len(rankings) > 1:
        winners = (
            f"  {top_runs(ranking[0])[0].hash}  {described(ranking)}" for ranking in rankings
        )
        raise UserError(
            f"{name} is ambiguous: these runs differ in their validation data or metric. "
            f"{'Name' if sweep else 'Write best:SWEEP, or name'} one of these winners:\n"
            + "\n".join(winners)
        )
    runs, *runners_up = map(top_runs, rankings[0])
    usable = [folds for folds in runners_up if folds[0].model.is_dir()]
    usable_results = [folds[0].record for folds in usable]
    if not runs[0].model.is_dir() and runs[0].record.lost_weights_to(usable_results):
        log.info("%s ranks first, but an earlier release freed its weights.", runs[0].name)
        runs = usable[0]
    rivals = pluralize(len(rankings[0]), "setting")
    log.info("%s is %s, of %s on %s.", name, runs[0].name, rivals, described(rankings[0]))
    return runs


def _ensemble_of_sweep(name: str, output_dir: Path) -> Path:
    """Return the ensemble with which the sweep's latest command ended, or its only run."""
    grids = _last_grids(name, output_dir)
    if grids and (ensemble := grids[0].ensemble) and Run(output_dir / ensemble).finished:
        return output_dir / ensemble
    cells = {cell.run for grid in grids for cell in grid.cells}
    if len(cells) == 1 and (only := Run(output_dir / str(*cells))).finished:
        return only.path
    folders = [
        run.path
        for run in ensembles_of(
            [Run(output_dir / cell_run) for cell_run in cells if cell_run], output_dir
        )
        if set(run.record.members) == cells and run.name.endswith(run.hash)
    ]
    if len(folders) > 1:
        raise UserError(
            f"The sweep {name} made {first_few([folder.name for folder in folders])}. Name one."
        )
    if not folders:
        raise UserError(
            f"{name} is a sweep without an ensemble. Finish it with ensemble.method, or write "
            f"best:{name} for its best run."
        )
    return folders[0]


def _last_grids(name: str, output_dir: Path) -> list[Manifest]:
    """Return the grid with which the sweep's latest command ended, if there is one."""
    sweep = find_sweep(name, output_dir) or []
    return sweep[-1:] if isinstance(sweep, list) else _grids_after(sweep)


def _grids_after(search: "Study") -> list[Manifest]:
    """Return the grid with which the search's latest command went on, if it did."""
    grids = Manifest.called(search.name + AFTER, search.output_dir)[-1:]
    return [grid for grid in grids if grid.updated_at > search.updated_at]


def top_runs(group: Group) -> list[Run]:
    """Return the setting's best seed on each fold."""
    by_fold = {
        run.record.splits["validation"].hash: run for run in reversed(best_first(group.runs))
    }
    return sorted(by_fold.values(), key=lambda run: run.name)


def _sweep_names(output_dir: Path) -> set[str]:
    return {name for full in record_names(output_dir) for name in (full, full.rpartition("-")[0])}


def _is_run_or_model(folder: Path) -> bool:
    signs = ("result.json", "config.yaml", "persuasion.json", "model/persuasion.json")
    return any((folder / sign).is_file() for sign in signs)


def _conditions(manifest: Manifest) -> set[str]:
    return {
        argument for argument in manifest.arguments if argument.partition("=")[0] not in NARROWING
    }
