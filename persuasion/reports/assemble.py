"""From a selection of runs to a document."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from persuasion.base.files import digest
from persuasion.config.settings import ARRANGEMENT
from persuasion.corpora.loading import BUILT_IN
from persuasion.reports import comparability, curves, details, figures, published
from persuasion.reports.confusion_tables import confusions_tables
from persuasion.reports.corpus_tables import corpus_tables
from persuasion.reports.document import Block, Command, Document, Table
from persuasion.reports.effects import baselines_tables, effects, effects_table
from persuasion.reports.selection import Selection
from persuasion.reports.tables import ResultRow, gaps, results_table, split_lines
from persuasion.runs.choices import varying_choices
from persuasion.runs.groups import BASELINES, Group, grouped, telling_choices
from persuasion.runs.overview import data_remarks
from persuasion.runs.ranking import best_first, complete_rankings
from persuasion.scoring.objective import title_of
from persuasion.scoring.spans import SPAN_F1
from persuasion.sweeps.axes import spelled
from persuasion.sweeps.manifest import Cell
from persuasion.sweeps.study import Study

SCORE = (
    "A score is the mean validation {} over folds and seeds. A pruned trial's is that of "
    "the epochs that it had, and is not comparable. The winner's score is optimistic, since it won."
)
IMPORTANCE = (
    "By PED-ANOVA: how far a key's values in the best quarter of the trials differ from its values "
    "in all. Pruned trials rank below the complete ones. With under some 30 trials it is rough."
)
OF_THE_CORPUS = ("data", *ARRANGEMENT)
SELF_EXPLAINING = ("system", "method", "model", "recipe", "style", "loss", "head", "threshold")


def assemble(selection: Selection) -> Document:
    groups = sorted(grouped(selection.runs), key=lambda group: group.is_baseline)
    blocks = search_blocks(selection.study) if selection.study else []
    warnings = list(selection.warnings)
    if paper_tables := published.BY_SWEEP.get(selection.sweep):
        blocks += paper_tables(groups, selection.missing)
        warnings += comparability.warnings_for(selection)
    elif selection.missing:
        blocks.append(_missing_table(selection.missing, selection.cells))
    warnings += dict.fromkeys(filter(None, (group.record.data.caveat for group in groups)))
    asked = (run for run in selection.runs if run not in selection.added)
    warnings += dict.fromkeys(one for run in asked for one in data_remarks(run.record))
    flawed = (group for group in groups if group.flaw and group.runs[0] not in selection.added)
    warnings += [
        f"{one.runs[0].name} was {one.flaw}, and ranks below the others." for one in flawed
    ]

    # Scores on different examples, or by different metrics, never share a table.
    sections: dict[str, list[Group]] = {}
    for group in groups:
        alike = [sorted(group.examples()), group.record.taxonomy, group.runs[0].record.metric]
        sections.setdefault(digest(alike), []).append(group)
    blocks += corpus_tables(_named_apart(groups))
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
    """`apart` are the settings that tell it from the other sections."""
    baselines = _baselines(groups, selection)
    groups = [*(compared := [group for group in groups if group not in baselines]), *baselines]
    keys = list(dict.fromkeys([*telling_choices(compared), *apart]))
    lines = [
        ResultRow(
            {key: group.choices.get(key, "") for key in keys}, group, competes=group in compared
        )
        for group in groups
    ]
    varied = [key for key in keys if len({g.choices.get(key) for g in compared}) > 1] or keys
    names = {
        group: _name(group, list(dict.fromkeys(["system", "model", *varied]))) for group in compared
    }
    ranked = len(complete_rankings(compared)) == 1
    named = [(names[group], group) for group in (best_first(compared) if ranked else compared)]
    best_name, best = named[0]

    blocks: list[Block] = []
    if with_results:
        data, examples = best.record.data.name, sum(best.examples().values())
        title = f"Results on {data} {best.headline} ({examples:,} examples)"
        title += f", by {title_of(best.metric)}" if suffix else ""
        blocks.append(results_table(f"results{suffix}", title, lines, _remarks(groups)))
    distinct = {group.experiments: group for _, group in reversed(named)}
    shown = [(name, group) for name, group in named if distinct[group.experiments] is group]
    against = partial(_measured_against, groups=groups, set_apart=baselines)
    common = [
        one for one in against(best) if all(one.data_version == g.data_version for _, g in shown)
    ]
    blocks.append(figures.scores_figure(f"scores{suffix}", shown, common, ranked))
    blocks += baselines_tables(suffix, shown[: figures.MOST_SETTINGS], against)
    if len({group.choices.get(curves.SIZE) for group in compared}) > 1:
        along = (
            *curves.FOLLOWING_THE_SIZE,
            *(("recipe", "lr") if _follows_the_size(compared) else ()),
        )
        rest = [key for key in varied if key not in along]
        blocks += curves.curve_blocks(
            suffix, {one: _name(one, rest) for one in groups if not one.runs[0].is_ensemble}
        )
    if found := effects(compared):
        blocks.append(effects_table(found, best.metric, suffix))

    by_split = [one for line in lines for one in split_lines(line)]
    unpublished = any(not str(line.split).startswith(("dev", "test")) for line in by_split)
    if len(by_split) > len(groups) and (with_results or unpublished):
        table = results_table(f"splits{suffix}", "Every evaluation split", by_split)
        blocks.append(replace(table, ranking=None))

    beside = [(group.choices["system"], group) for group in against(best) if group in baselines]
    blocks += details.spans_tables(suffix, named)
    blocks += details.groups_tables(suffix, named + beside, ranked and len(named) > 1)
    # An ensemble is what its members were trained for, even if one of them did better.
    name, focus = next((one for one in named if one[1].runs[0].is_ensemble), named[0])
    which = (
        f"{name}, the best on validation" if focus is best and ranked and len(named) > 1 else name
    )
    blocks += _labels(focus, which, suffix)
    blocks += confusions_tables(suffix, which, focus, selection.output_dir)
    blocks.append(details.calibration_table(suffix, named[: figures.MOST_SETTINGS] + beside))
    title = f"Calibration of {best_name}" + ", after calibrating" * bool(best.record.calibration)
    calibration = details.calibration_of(best, calibrated=True)
    blocks.append(figures.calibration_figure(f"reliability{suffix}", title, calibration))
    return [*blocks, details.hyperparameters_table(suffix, named)]


def _follows_the_size(groups: Sequence[Group]) -> bool:
    """`recipe=auto` may take another recipe for a larger sample."""
    pairs = {
        (one.choices.get(curves.SIZE), one.choices.get("recipe"))
        for one in groups
        if "recipe" in one.choices
    }
    return len({size for size, _ in pairs}) == len(pairs) and len({one for _, one in pairs}) > 1


def _named_apart(groups: Sequence[Group]) -> list[tuple[str, Group]]:
    """Those that were scored on a mixture, whatever their section: the best, then baselines."""
    mixed = [
        one for one in groups if any("corpora" in found for found in one.record.metrics.values())
    ]
    keys = [key for key in varying_choices([one.choices for one in mixed]) if key != "data.train"]
    ordered = sorted(best_first(mixed), key=lambda group: group.is_baseline)
    names = [_name(group, keys or ["model"]) for group in ordered]
    return [
        (name if names.count(name) == 1 else f"{name} ({group.runs[0].hash})", group)
        for name, group in zip(names, ordered, strict=True)
    ]


def _baselines(groups: Sequence[Group], selection: Selection) -> list[Group]:
    """Those that the report added, or that stand alone beside a trained model."""
    times = Counter(group.choices["system"] for group in groups)
    trained = any(not group.is_baseline for group in groups)
    found = [
        group
        for group in groups
        if set(group.runs) <= set(selection.added)
        or (group.is_unasked and selection.sweep is None and selection.study is None)
        or (trained and group.is_baseline and times[group.choices["system"]] == 1)
    ]
    return found if len(found) < len(groups) else []


def _measured_against(
    group: Group, groups: Sequence[Group], set_apart: Sequence[Group]
) -> list[Group]:
    """Return the setting's baselines, which learnt from the same data and have the same test.

    Where a sweep has several settings of a baseline's system, its best on validation stands for it.
    """
    references = []
    for system in BASELINES:
        alike = [
            other
            for other in groups
            if other.choices["system"] == system and other.examples() == group.examples()
            if other.data_version == group.data_version
        ]
        plain = [other for other in alike if other in set_apart]
        rivals = [] if group.choices["system"] in (system, BASELINES[0]) else best_first(alike)
        references += (plain or rivals)[:1]
    return references


def _remarks(groups: Sequence[Group]) -> list[str]:
    found = []
    if not any(group.is_baseline for group in groups) and groups[0].metric != SPAN_F1:
        found.append("The baselines are missing: they need the corpus and the metric as they were.")
    if len(complete_rankings(groups)) > 1:
        found.append("The rows differ in their validation examples, so they are not ranked.")
    return found


def _labels(group: Group, name: str, suffix: str) -> list[Block]:
    blocks: list[Block] = [details.labels_table(suffix, name, group)]
    scored = [split for split in group.record.metrics if split != "validation"]
    for split in scored or ["validation"]:
        facts = group.record.splits[split]
        # English is the default, which says nothing of a user's own data.
        given = facts.language != "en" or group.record.data.name in BUILT_IN
        told = [facts.language] if given else []
        told += [facts.translation] if facts.translation != "none" else []
        how = f" ({', '.join(told)})" if told else ""
        title = f"Labels in {split}{how}: {name}"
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
    rows = [[spelled(cell.overrides), cell.reason or published.NOT_RUN] for cell in missing]
    ending = gaps("The sweep", [reason for _, reason in rows], cells)
    return Table("missing", "Missing cells", ["cell", "reason"], rows, ending[:1], gaps=ending)


def search_blocks(study: Study) -> list[Block]:
    trials, best = study.trials(), study.best()
    blocks: list[Block] = []
    if best:
        blocks.append(Command(f"Train the winner, trial {best.number}", study.command(best)))
        blocks.append(figures.history_figure(trials, study.objective))
    header, rows = study.table()
    records = [
        {"trial": one.number, **one.overrides}
        | {key: getattr(one, key) for key in ("state", "score", "epochs", "seconds", "reason")}
        for one in trials
    ]
    note, winner = SCORE.format(title_of(study.objective)), best.number if best else None
    blocks.append(
        Table(
            "history",
            "Search history",
            header,
            rows,
            [note],
            records,
            best=winner,
            scores=header[-3:-2],
        )
    )
    shares = study.importances()
    rows = [[key, f"{share:.2f}"] for key, share in shares.items()]
    rows = rows or [[key, "too few trials"] for key in study.space]
    records = [{"key": key, "importance": shares.get(key)} for key in shares or study.space]
    header = ["key", "importance"]
    return [
        *blocks,
        Table("importance", "Parameter importance", header, rows, [IMPORTANCE], records),
    ]
