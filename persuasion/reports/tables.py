"""This module builds the main tables of a report, with a row of scores for each setting."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from persuasion.base.console import pluralize
from persuasion.reports.document import BEST, Table, interval_text
from persuasion.reports.resampling import interval_of
from persuasion.runs.choices import has_effect
from persuasion.runs.folder import Run
from persuasion.runs.groups import Group
from persuasion.runs.overview import NO_BETTER, beats_the_constant
from persuasion.runs.ranking import best_first, complete_rankings
from persuasion.scoring.objective import HF1, score_names, title_of

METHOD = (
    "Scores are means over a setting's seeds and folds, and sd is the standard deviation of {}. "
    "The interval is that of the mean when the examples are resampled. Micro- and macro-F1 are "
    "over the leaves. A row's run is its best seed or fold, "
    "and the best row is that on validation, baselines aside. The validation score is "
    "cross-fitted: no example had a say in its own threshold."
)
CONSTANT_NOTE = (
    f"A row that {NO_BETTER} is no better than the best set of labels for validation itself. "
    "That scores above the constant baseline, which learns its labels from train."
)
REPEAT_NOTE = (
    "= n: the same training as row n, since the tokenizer gives both the same tokens. "
    "It is no further evidence."
)


@dataclass
class ResultRow:
    """A result row is one setting on one split. Without a group, it is shown as missing."""

    choices: dict[str, str]
    group: Group | None = None
    split: str | None = None  # default: the headline
    reason: str | None = None  # why runs are missing
    published: dict[str, str] = field(default_factory=dict)
    competes: bool = True  # a baseline is only there to compare with


@dataclass
class ResultsTable(Table):
    """A results table knows the setting and the split behind each of its rows."""

    lines: Sequence[ResultRow] = ()


def results_table(
    name: str, title: str, lines: Sequence[ResultRow], notes: Sequence[str] = ()
) -> Table:
    """Return the table of the rows' scores, with the best marked and the missing explained."""
    cited = list(dict.fromkeys(key for line in lines for key in line.published))
    reasons = list(dict.fromkeys(line.reason for line in lines if line.reason))
    ranked = best_first(dict.fromkeys(line.group for line in lines if line.group))
    metric = ranked[0].metric if ranked else HF1.name
    competing = {line.group for line in lines if line.competes}
    rivals = [group for group in ranked if group in competing]
    # Only scores of the same texts stand in one column, or are ranked.
    rankings = complete_rankings(rivals or ranked)
    ranked_folds = rankings[0][0].folds if len(rankings) == 1 else None
    any_trained = not all(group.is_baseline for group in rivals)
    winner = rivals[0] if len(rivals) > 1 and ranked_folds else None
    columns = _score_columns(metric, with_all=bool(cited))
    if not ranked_folds or ranked[0].record.data.described:
        del columns[f"validation_{metric}"]
    lines = _with_sizes(lines)
    keys = list(dict.fromkeys(key for line in lines for key in line.choices))

    first_rows: dict[object, int] = {}
    rows, records = [], []
    for number, line in enumerate(lines, 1):
        figures, group = _figures(line, metric), line.group
        if group and group.folds != ranked_folds:
            figures.pop(f"validation_{metric}", None)
        original = first_rows.setdefault((group and group.experiments, line.split), number)
        repeats = original if figures and original != number else None
        is_best = bool(figures) and group is winner
        runs = sorted(group.runs, key=lambda run: -run.validation_score) if group else []
        is_baseline = group and group.is_baseline and (any_trained or not line.competes)
        is_no_better = figures and not any(beats_the_constant(run.ranked_record) for run in runs)
        marks = [NO_BETTER] if is_no_better else []
        marks += ["best"] if is_best else ["baseline"] if is_baseline else []
        marks += [f"= {repeats}"] if repeats else []
        marks += [f"note {reasons.index(line.reason) + 1}"] if line.reason else []
        choices = {key: line.choices.get(key, "") for key in keys}
        published = {f"published {key}": line.published.get(key, "") for key in cited}
        scores = [_cell(figures, key, metric) for key in columns]
        start = [str(number), shown_run(group).hash if group else "", *choices.values()]
        rows.append([*start, str(len(runs)), *scores, *published.values(), ", ".join(marks)])
        record = {"row": number, **choices, "runs": len(runs)}
        record |= dict.fromkeys(_numbers(metric)) | figures | published
        record |= {"same_as_row": repeats, "missing": line.reason}
        records.append(record | {"best": is_best, "folders": " ".join(run.name for run in runs)})

    unscored = [str(record["missing"]) for record in records if record["hF1"] is None]
    missing = gaps(title, unscored, len(lines))
    notes = [*notes, METHOD.format(title_of(metric))]
    notes += [CONSTANT_NOTE] if any(NO_BETTER in row[-1] for row in rows) else []
    notes += [REPEAT_NOTE] if any(record["same_as_row"] for record in records) else []
    notes += [f"Note {number}: {reason}" for number, reason in enumerate(reasons, 1)]
    header = ["#", "run", *keys, "runs", *columns.values()]
    header += [*(f"published {key}" for key in cited), "remark"]
    table = ResultsTable(name, title, header, rows, [*notes, *missing], records, missing)
    table.settings, table.lines = keys, lines
    best_rows = [row for row, record in enumerate(records) if record["best"]]
    table.best = best_rows[0] if len(best_rows) == 1 else None
    if winner:
        comparable = [group for group in ranked if group.folds == ranked_folds]
        table.best_means = best_among(winner, comparable)
    table.spare = {
        title_of(key): [_cell(record, key, "") for record in records]
        for key in ("hP", "hR", "hF1", "micro_f1", "macro_f1")
        if key not in columns
    }
    table.scores = [*table.spare] + [title for title in columns.values() if title != "sd"]
    order = [row for group in ranked for row, line in enumerate(lines) if line.group is group]
    table.ranking = order if ranked_folds else []
    return _without_idle_columns(table)


def shown_choices(group: Group, keys: Sequence[str]) -> dict[str, str]:
    """Return a setting's cells under these keys. One that it had no use for is empty."""
    is_used = {key: key in group.choices and has_effect(key, group.record) for key in keys}
    return {key: group.choices[key] if is_used[key] else "" for key in keys}


def shown_run(group: Group) -> Run:
    """Return the run whose hash stands for a setting in a table."""
    return max(group.runs, key=lambda run: run.validation_score)


def _without_idle_columns(table: Table) -> Table:
    def is_telling(column: int) -> bool:
        idle = {"runs": {"1"}, "sd": {""}, "remark": {""}}.get(table.header[column], set())
        return not {row[column] for row in table.rows} <= idle

    return table.cut(range(len(table.rows)), list(filter(is_telling, range(len(table.header)))))


def best_among(winner: Group, groups: Sequence[Group]) -> str:
    """Return in what sense the winner is the best, where another row may score higher."""
    higher = [group for group in groups if group.validation_score > winner.validation_score]
    baselines = dict.fromkeys(group.choices["system"] for group in higher if group.is_baseline)
    aside = [f"the baselines, of which {' and '.join(baselines)} did better"] if baselines else []
    aside += dict.fromkeys(f"runs that were {group.flaw}" for group in higher if group.flaw)
    return f"{BEST}, apart from {', and '.join(aside)}" if aside else BEST


def _with_sizes(lines: Sequence[ResultRow]) -> list[ResultRow]:
    """Add a column of sizes where the rows differ in their examples, as in a paper's table."""
    scored = {
        number: (split, line.group.examples(split))
        for number, line in enumerate(lines)
        if line.group
        and (split := line.split or line.group.headline_split) in line.group.record.splits
    }
    if len(set(map(str, scored.values()))) == len({split for split, _ in scored.values()}):
        return list(lines)
    words = {
        number: f"{sum(sizes.values()):,} ({min(sizes)[:4]})"
        for number, (_, sizes) in scored.items()
    }
    return [
        replace(line, choices=line.choices | {"examples": words.get(number, "")})
        for number, line in enumerate(lines)
    ]


def gaps(title: str, reasons: Sequence[str], rows: int) -> list[str]:
    """Return the closing notes of a table that lacks a row for each of these reasons."""
    if not reasons:
        return []
    by_reason = Counter(reasons).most_common()
    return [
        f"{title}: {len(reasons)} of {rows} rows are missing.",
        *(f"{pluralize(count, 'row')}: {reason}" for reason, count in by_reason),
    ]


def split_lines(line: ResultRow) -> list[ResultRow]:
    """Return a row for each evaluation split of a setting, saying how it was translated."""
    assert line.group
    lines = []
    for split, facts in line.group.record.splits.items():
        if split != "validation":
            choices = line.choices | {"split": split, "translation": facts.translation}
            reason = split_remark(line.group, split)
            lines.append(replace(line, choices=choices, split=split, reason=reason))
    return lines


def split_remark(group: Group, split: str) -> str | None:
    """Say why a split has no scores, or which of its texts could not be translated."""
    if split not in group.record.metrics:
        return f"{split} has no gold labels. Submit predictions/{split}.json from the run's folder."
    failed = set[str]().union(*(run.record.splits[split].untranslated for run in group.runs))
    ids = ", ".join(sorted(failed))
    return f"Not translated, and so given no labels, in {split}: ids {ids}." if failed else None


def _numbers(metric: str) -> list[str]:
    means = dict.fromkeys([*score_names(metric), "micro_f1", "macro_f1"])
    return [f"validation_{metric}", *means, *(f"{metric}_{end}" for end in ("sd", "low", "high"))]


def _score_columns(metric: str, with_all: bool) -> dict[str, str]:
    """Return the titles of the columns of scores, by their keys in `_figures`."""
    before = score_names(metric) if with_all or metric == HF1.name else [metric]
    after = "micro_f1" if metric == HF1.name else HF1.name
    columns = {f"validation_{metric}": f"validation {title_of(metric)}"}
    columns |= {key: title_of(key) for key in before}
    return columns | {f"{metric}_sd": "sd", f"{metric}_low": "95% interval", after: title_of(after)}


def _figures(line: ResultRow, metric: str) -> dict[str, Any]:
    group = line.group
    if group is None or (split := line.split or group.headline_split) not in group.record.metrics:
        return {}
    means = {
        key: group.mean(key, split)
        for key in _numbers(metric)
        if all(key in run.metrics[split] for run in group.runs)
    }
    if group.metric != metric or metric not in means:
        return means
    _, low, high = interval_of(group, split)
    ends = {f"{metric}_sd": group.spread(split), f"{metric}_low": low, f"{metric}_high": high}
    return means | ends | {f"validation_{metric}": group.validation_score}


def _cell(figures: dict[str, Any], key: str, metric: str) -> str:
    if figures.get(key) is None:
        return "missing" if key == metric else ""
    if key == f"{metric}_low":
        return interval_text(figures[key], figures[f"{metric}_high"])
    return f"{figures[key]:.3f}"
