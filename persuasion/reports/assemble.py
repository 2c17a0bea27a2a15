"""This module assembles the tables and figures of a report on a selection of runs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from persuasion.base.files import digest
from persuasion.catalog.manifest import Cell
from persuasion.catalog.study import Study
from persuasion.config.settings import ARRANGEMENT_KEYS
from persuasion.corpora.loading import BUILT_IN
from persuasion.reports import comparability, curves, details, figures, published
from persuasion.reports.confusion_tables import confusions_tables
from persuasion.reports.corpus_tables import corpus_tables
from persuasion.reports.document import Block, Command, Document, Table
from persuasion.reports.effects import baselines_tables, effects, effects_table
from persuasion.reports.selection import Selection, baselines_among
from persuasion.reports.tables import ResultRow, gaps, results_table, shown_choices, split_lines
from persuasion.runs.choices import varying_choices
from persuasion.runs.groups import BASELINES, Group, grouped, telling_choices
from persuasion.runs.overview import data_remarks
from persuasion.runs.ranking import best_first, complete_rankings
from persuasion.scoring.objective import title_of
from persuasion.scoring.spans import SPAN_F1
from persuasion.sweeps.axes import as_command_line
from persuasion.sweeps.sampler import importances

SCORE = (
    "A score is the mean validation {} over folds and seeds. A pruned trial's is that of "
    "the epochs that it had, and is not comparable. The winner's score is optimistic, since it won."
)
IMPORTANCE = (
    "By PED-ANOVA: how far a key's values in the best quarter of the trials differ from its values "
    "in all. Pruned trials rank below the complete ones. With under some 30 trials it is rough."
)
OF_THE_CORPUS = ("data", *ARRANGEMENT_KEYS)
SELF_EXPLAINING = ("system", "method", "model", "recipe", "style", "loss", "head", "threshold")


def assemble(selection: Selection) -> Document:
    """Return the report, with a section for each set of runs whose scores can be compared."""
    groups = sorted(grouped(selection.runs), key=lambda group: group.is_baseline)
    blocks = _search_blocks(selection.study) if selection.study else []
    warnings = list(selection.warnings)
    if paper_tables := published.BY_SWEEP.get(selection.sweep):
        blocks += paper_tables(groups, selection.missing)
        warnings += comparability.warnings_for(selection)
    elif selection.missing:
        blocks.append(_missing_table(selection.missing, selection.cells))
    warnings += dict.fromkeys(filter(None, (group.record.data.caveat for group in groups)))
    requested = (run for run in selection.runs if run not in selection.added)
    warnings += dict.fromkeys(remark for run in requested for remark in data_remarks(run.record))
    flawed = (group for group in groups if group.flaw and group.runs[0] not in selection.added)
    for group in flawed:
        warnings.append(f"{group.runs[0].name} was {group.flaw}, and ranks below the others.")

    # Scores on different examples, or by different metrics, never share a table.
    sections: dict[str, list[Group]] = {}
    for group in groups:
        alike = [sorted(group.examples()), group.record.taxonomy, group.runs[0].record.metric]
        sections.setdefault(digest(alike), []).append(group)
    blocks += corpus_tables(_named_mixtures(groups))
    firsts = [section[0].choices for section in sections.values()]
    apart = [key for key in varying_choices(firsts) if key.partition(".")[0] in OF_THE_CORPUS]
    for number, section in enumerate(sections.values(), 1):
        suffix = f"-{number}" if len(sections) > 1 else ""
        blocks += _section(section, selection, suffix, apart, with_results=paper_tables is None)
    if filters := " ".join(selection.conditions):
        warnings.insert(0, f"Only the runs with {filters}. The best is the best of these.")
    return Document(f"Report: {selection.name} {filters}".strip(), warnings, blocks)


def _section(
    groups: Sequence[Group], selection: Selection, suffix: str, apart: list[str], with_results: bool
) -> list[Block]:
    """Return one section's blocks. `apart` are the settings that tell it from the others."""
    baselines = baselines_among(groups, selection)
    compared = [group for group in groups if group not in baselines]
    groups = [*compared, *baselines]
    keys = list(dict.fromkeys([*telling_choices(compared), *apart]))
    lines = [
        ResultRow(shown_choices(group, keys), group, competes=group in compared) for group in groups
    ]
    varied = [key for key in keys if len({group.choices.get(key) for group in compared}) > 1]
    varied = varied or keys
    name_keys = list(dict.fromkeys(["system", "model", *varied]))
    ranked = len(complete_rankings(compared)) == 1
    ordered = best_first(compared) if ranked else compared
    named = [(_name(group, name_keys), group) for group in ordered]
    best_name, best = named[0]

    blocks: list[Block] = []
    if with_results:
        data, examples = best.record.data.name, sum(best.examples().values())
        title = f"Results on {data} {best.headline_split} ({examples:,} examples)"
        title += f", by {title_of(best.metric)}" if suffix else ""
        blocks.append(results_table(f"results{suffix}", title, lines, _remarks(groups)))
    distinct = {group.experiments: group for _, group in reversed(named)}
    charted = [(name, group) for name, group in named if distinct[group.experiments] is group]
    against = partial(_measured_against, groups=groups, set_apart=baselines)
    versions = {group.data_version for _, group in charted}
    common = [baseline for baseline in against(best) if versions == {baseline.data_version}]
    blocks.append(figures.scores_figure(f"scores{suffix}", charted, common, ranked))
    blocks += baselines_tables(suffix, charted[: figures.MOST_SETTINGS], against)
    if len({group.choices.get(curves.SIZE) for group in compared}) > 1:
        along = [*curves.FOLLOWING_THE_SIZE]
        along += ["recipe", "lr"] if _does_recipe_follow_size(compared) else []
        curve_keys = [key for key in varied if key not in along]
        singles = (group for group in groups if not group.runs[0].is_ensemble)
        curve_names = {group: _name(group, curve_keys) for group in singles}
        blocks += curves.curve_blocks(suffix, curve_names)
    if paired := effects(compared):
        blocks.append(effects_table(paired, best.metric, suffix))

    by_split = [split_line for line in lines for split_line in split_lines(line)]
    unpublished = any(not str(line.split).startswith(("dev", "test")) for line in by_split)
    if len(by_split) > len(groups) and (with_results or unpublished):
        table = results_table(f"splits{suffix}", "Every evaluation split", by_split)
        blocks.append(replace(table, ranking=None))

    beside = [(group.choices["system"], group) for group in against(best) if group in baselines]
    blocks += details.spans_tables(suffix, named)
    blocks += details.groups_tables(suffix, named + beside, ranked and len(named) > 1)
    # An ensemble is what its members were trained for, even if one of them did better.
    name, focus = next((pair for pair in named if pair[1].runs[0].is_ensemble), named[0])
    is_winner = focus is best and ranked and len(named) > 1
    focus_name = f"{name}, the best on validation" if is_winner else name
    blocks += _label_blocks(focus, focus_name, suffix)
    blocks += confusions_tables(suffix, focus_name, focus, selection.output_dir)
    blocks.append(details.calibration_table(suffix, named[: figures.MOST_SETTINGS] + beside))
    title = f"Calibration of {best_name}" + ", after calibrating" * bool(best.record.calibration)
    calibration = details.calibration_of(best, calibrated=True)
    blocks.append(figures.calibration_figure(f"reliability{suffix}", title, calibration))
    return [*blocks, details.hyperparameters_table(suffix, named)]


def _does_recipe_follow_size(groups: Sequence[Group]) -> bool:
    """Return whether each size has its own recipe, as `recipe=auto` may choose."""
    choices = (group.choices for group in groups if "recipe" in group.choices)
    pairs = {(choice.get(curves.SIZE), choice["recipe"]) for choice in choices}
    sizes, recipes = {size for size, _ in pairs}, {recipe for _, recipe in pairs}
    return len(sizes) == len(pairs) and len(recipes) > 1


def _named_mixtures(groups: Sequence[Group]) -> list[tuple[str, Group]]:
    """Name the settings of any section that were scored on a mixture, the best first.

    The baselines come last.
    """
    mixed = [
        group
        for group in groups
        if any("corpora" in split for split in group.record.metrics.values())
    ]
    varied = varying_choices([group.choices for group in mixed])
    keys = [key for key in varied if key != "data.train"]
    ordered = sorted(best_first(mixed), key=lambda group: group.is_baseline)
    names = [_name(group, keys or ["model"]) for group in ordered]
    return [
        (name if names.count(name) == 1 else f"{name} ({group.runs[0].hash})", group)
        for name, group in zip(names, ordered, strict=True)
    ]


def _measured_against(
    group: Group, groups: Sequence[Group], set_apart: Sequence[Group]
) -> list[Group]:
    """Return the setting's baselines, which learnt from the same data and have the same test.

    Where a sweep has several settings of a baseline's system, its best on validation stands for it.
    """
    references = []
    for system in BASELINES:
        alike = [
            candidate
            for candidate in groups
            if candidate.choices["system"] == system and candidate.examples() == group.examples()
            if candidate.data_version == group.data_version
        ]
        separate = [candidate for candidate in alike if candidate in set_apart]
        rivals = [] if group.choices["system"] in (system, BASELINES[0]) else best_first(alike)
        references += (separate or rivals)[:1]
    return references


def _remarks(groups: Sequence[Group]) -> list[str]:
    remarks = []
    if not any(group.is_baseline for group in groups) and groups[0].metric != SPAN_F1:
        remarks.append(
            "The baselines are missing: they need the corpus and the metric as they were."
        )
    if len(complete_rankings(groups)) > 1:
        remarks.append("The rows differ in their validation examples, so they are not ranked.")
    return remarks


def _label_blocks(group: Group, name: str, suffix: str) -> list[Block]:
    blocks: list[Block] = [details.labels_table(suffix, name, group)]
    scored = [split for split in group.record.metrics if split != "validation"]
    for split in scored or ["validation"]:
        facts = group.record.splits[split]
        # English is the default, which says nothing of a user's own data.
        is_stated = facts.language != "en" or group.record.data.name in BUILT_IN
        remarks = [facts.language] if is_stated else []
        remarks += [facts.translation] if facts.translation != "none" else []
        aside = f" ({', '.join(remarks)})" if remarks else ""
        title = f"Labels in {split}{aside}: {name}"
        blocks.append(figures.labels_figure(f"labels-{split}{suffix}", title, group, split))
    return blocks


def _name(group: Group, keys: Sequence[str]) -> str:
    words = [
        value if key in SELF_EXPLAINING else f"{key.removeprefix('system.')}={value}"
        for key in keys
        if (value := group.choices.get(key)) and (key, value) != ("system", "finetune")
    ]
    return ", ".join(words) or group.choices["system"]


def _missing_table(missing: Sequence[Cell], cells: int) -> Table:
    rows = [[as_command_line(cell.overrides), cell.reason or published.NOT_RUN] for cell in missing]
    ending = gaps("The sweep", [reason for _, reason in rows], cells)
    return Table("missing", "Missing cells", ["cell", "reason"], rows, ending[:1], gaps=ending)


def _search_blocks(study: Study) -> list[Block]:
    trials, best = study.trials(), study.best()
    blocks: list[Block] = []
    if best:
        blocks.append(Command(f"Train the winner, trial {best.number}", study.command(best)))
        blocks.append(figures.history_figure(trials, study.objective))
    header, rows = study.table()
    records = [
        {"trial": trial.number, **trial.overrides}
        | {key: getattr(trial, key) for key in ("state", "score", "epochs", "seconds", "reason")}
        for trial in trials
    ]
    note, winner = SCORE.format(title_of(study.objective)), best.number if best else None
    history = Table("history", "Search history", header, rows, [note], records)
    history.best, history.scores = winner, header[-3:-2]
    return [*blocks, history, _importance_table(study)]


def _importance_table(study: Study) -> Table:
    shares, header = importances(study.space, study.journal.trials), ["key", "importance"]
    rows = [[key, f"{share:.2f}"] for key, share in shares.items()]
    rows = rows or [[key, "too few trials"] for key in study.space]
    records = [{"key": key, "importance": shares.get(key)} for key in shares or study.space]
    return Table("importance", "Parameter importance", header, rows, [IMPORTANCE], records)
