"""This module serves `dry_run=true`: it shows the work that is left, with its disk and its time."""

import itertools
from collections.abc import Iterator, Sequence
from statistics import median

from persuasion.base.console import gigabytes, plain_table, pluralize
from persuasion.base.files import free_space
from persuasion.catalog.study import Study
from persuasion.config.sweep_options import SweepOptions
from persuasion.execution import hardware
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.runs.folder import Run
from persuasion.runs.listing import readable_runs
from persuasion.sweeps import keep
from persuasion.sweeps.forecast import AGAIN, forecast
from persuasion.sweeps.grid import Grid
from persuasion.sweeps.sampler import size_of_space
from persuasion.sweeps.search import trials_to_keep
from persuasion.sweeps.summary import exit_on_failures

Trainings = Sequence[TrainingPlan]


def of_search(
    study: Study, probes: list[TrainingPlan], options: SweepOptions, refits: bool
) -> None:
    """Print a search's space, and an estimate for the trials that are left."""
    rows = [
        [key, ", ".join(values) if isinstance(values, list) else f"{values.low} to {values.high}"]
        for key, values in study.space.items()
    ]
    print(plain_table(["key", "values"], rows))
    begun = len(study.trials()) if study.path.exists() else 0
    if (remaining := int(min(options.trials or 0, size_of_space(study.space))) - begun) > 0:
        print(f"For {pluralize(remaining, 'more trial')}, if none is pruned:")
        runs = itertools.islice(itertools.cycle(probes), remaining * len(study.repeats))
        print(*_estimate(list(runs), options.jobs, None), sep="\n")
    print(f"Runs in a trial: {len(study.repeats)}. Trials so far: {begun}.")
    best_trials = trials_to_keep(options)
    if refits:
        folds = 0 if "fold" in study.repeats[0] else probes[0].settings.folds
        per_trial = (1 + folds) * len({repeat.get("seed") for repeat in study.repeats})
        trainings = pluralize(best_trials * per_trial, "training")
        print(f"Refitting then takes {trainings}, which are not counted.")
    if options.ensemble.method:
        print(f"It ends with an ensemble of the best {best_trials} trials.")


def of_grid(grid: Grid, jobs: int = 1) -> None:
    """Print each cell's status, and an estimate for the trainings that are left."""
    grid.check()
    expected = forecast(grid)
    statuses, trainings = expected.statuses, [*expected.trainings, *expected.teachers]
    numbered = enumerate(zip(grid.manifest.cells, statuses, strict=True), 1)
    rows = [
        [str(number), *grid.choices(cell), status, cell.run or ""]
        for number, (cell, status) in numbered
    ]
    print(plain_table(["#", *grid.varying, "status", "run"], rows))
    if expected.teachers:
        print(f"Before them, {pluralize(len(expected.teachers), 'teacher')} must be trained.")
    if AGAIN in statuses:
        print("A cell is trained again where its weights are needed, and were freed.")
    if expected.without_weights:
        cells = pluralize(expected.without_weights, "cell")
        print(f"Of {cells} without weights, any that turns out best is trained once more.")
    if grid.awaited_splits and len(rows) > 1:
        print(keep.while_awaiting(grid.awaited_splits))
    # A cluster may run all at once, on devices that we cannot see.
    at_once, device = (jobs, hardware.device_kind()) if grid.here else (len(trainings), None)
    for line in _estimate(trainings, at_once, device, bool(grid.awaited_splits)):
        print(line)
    print(
        ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses)) + "."
    )
    exit_on_failures(grid)


def _estimate(
    trainings: Trainings, at_once: int, device: str | None, keeps_all: bool = False
) -> list[str]:
    """Return the lines of the estimate. `device` is the kind that will train, if that is known."""
    at_once = min(at_once, len(trainings))
    if not trainings:
        return []
    return [
        *_requests(trainings),
        *(_precisions(trainings) if device else ()),
        *_disk(trainings, at_once, keeps_all),
        _time(trainings, at_once, device),
    ]


def _requests(trainings: Trainings) -> Iterator[str]:
    for plan in (plan for plan in dict.fromkeys(trainings) if plan.settings.reads_descriptions):
        held_out = map(plan.data.styled, plan.corpus.held_out.values())
        texts = [text for split in held_out for text in split.texts]
        if line := plan.new_system().requests_for(plan.data.styled(plan.corpus.all_train), texts):
            yield f"{plan.run.name}: {line}"


def _precisions(trainings: Trainings) -> list[str]:
    used = {plan.precision for plan in trainings if plan.settings.fine_tunes}
    return [f"Precision: {' and '.join(sorted(used))}."] if used else []


def _disk(trainings: Trainings, at_once: int, keeps_all: bool) -> list[str]:
    uses = [(plan, use) for plan in trainings if (use := plan.system.disk_use())]
    if not uses:
        return []
    policy, output_dir = trainings[0].settings.keep, trainings[0].output_dir
    models = sorted((use.model for _, use in uses), reverse=True)
    repeats = len({(plan.settings.seed, plan.settings.fold) for plan in trainings})
    staying = {"all": len(models), "best": repeats, "none": 0}[policy]
    # Under `best`, a setting's models stay until it is judged. A checkpoint is replaced by a copy.
    rivals = repeats + at_once - 1 if policy == "best" else 0
    checkpoints = sorted((2 * use.checkpoint for _, use in uses), reverse=True)
    shared = sum(
        {(plan.settings.model.name, use.shared): use.shared for plan, use in uses}.values()
    )
    shared = shared if staying else 0
    peak = shared + sum(models[: staying + rivals]) + sum(checkpoints[:at_once])
    downloads = sum({plan.settings.model.name: use.download for plan, use in uses}.values())

    free = free_space(output_dir)
    lines = [
        f"Disk: up to {gigabytes(peak)} in {output_dir} while it runs, and "
        f"{gigabytes(shared + sum(models[:staying]))} at the end. {gigabytes(free)} are free."
    ]
    if keeps_all and len(models) > staying:
        lines.append(f"With all weights, it ends with up to {gigabytes(shared + sum(models))}.")
    if peak > free:
        lines.append("That may not fit. Free some space, or set another output_dir.")
    if downloads:
        lines.append(f"Downloads: about {gigabytes(downloads)}, into the hub's cache.")
    return lines


def _time(trainings: Trainings, at_once: int, device: str | None) -> str:
    earlier = [run for run in readable_runs(trainings[0].output_dir) if _timed_whole(run, device)]
    durations = [seconds for plan in trainings if (seconds := _seconds(plan, earlier)) is not None]
    if not durations:
        return "Time: unknown, since no run of these models has finished in this folder."
    total = max(sum(durations) / at_once, *durations)
    duration = next(
        f"{total / size:.{digits}f} {unit}"
        for unit, size, digits in (("h", 3600, 1), ("min", 60, 0), ("s", 1, 0))
        if total >= 2 * size or unit == "s"
    )
    jobs = f", with {at_once} at once" if at_once > 1 else ""
    line = f"Time: about {duration}{jobs}, by the earlier runs in this folder."
    if unknown := len(trainings) - len(durations):
        line += f" That leaves out {unknown} of the {len(trainings)} trainings, with other models."
    return line


def _timed_whole(run: Run, device: str | None) -> bool:
    if run.is_ensemble or run.record.reused_from:
        return False
    facts = run.record.training or {}
    return not facts.get("resumed_after") and device in (None, facts.get("device", device))


def _seconds(plan: TrainingPlan, earlier: Sequence[Run]) -> float | None:
    """Estimate a training's time from the runs nearest in size, since loading costs all alike."""
    has_epochs = bool(plan.identity["training"].get("epochs"))
    size = len(plan.corpus.all_train) * (plan.settings.effective_epochs if has_epochs else 1)
    scaled: dict[float, list[float]] = {}
    for result in (run.record for run in earlier):
        alike = [result.axes.get(key) == plan.axes.get(key) for key in ("system", "model")]
        trained = result.identity["training"], plan.identity["training"]
        alike.append(has_epochs == bool(trained[0].get("epochs")))
        if all(alike) and all(
            trained[0].get(key) == trained[1].get(key) for key in ("freeze", "layers")
        ):
            epochs = result.settings.effective_epochs if has_epochs else 1
            examples = result.data.train_examples + result.data.added_examples
            ratio = size / (examples * epochs)
            scaled.setdefault(max(ratio, 1 / ratio), []).append(result.seconds * ratio)
    return median(scaled[min(scaled)]) if scaled else None
