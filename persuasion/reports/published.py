"""This module sets our scores beside those of the papers' tables."""

import csv
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

from persuasion.base.files import RESOURCES
from persuasion.catalog.manifest import Cell
from persuasion.config import parts
from persuasion.config.settings import Settings
from persuasion.reports.document import Table
from persuasion.reports.tables import ResultRow, results_table, split_remark
from persuasion.runs.groups import Group, grouped, telling_choices

WUNDERLE = "Published: Wunderle et al. (2024), on the SemEval-2024 data."
LAKEN = "Published: Laken (2024), on the SemEval-2024 data."
MODELS = {
    "bert-base-cased": "bert-base",
    "bert-large-cased": "bert-large",
    "hateBERT": "hatebert",
    "bert-hateful-memes-expanded": "bert-hateful-memes",
    "xlm-roberta-base": "xlm-r-base",
    "xlm-roberta-large": "xlm-r-large",
    "llama7b": "llama-2-7b",
    "llama13b": "llama-2-13b",
}
GRID_AXES = ("model", "style", "loss", "head")
LANGUAGES = ("en", "bg", "mk", "ar")
VARIANTS: dict[str, dict[str, Any]] = {
    "As test submission": {},
    "No NER": {"names": False},
    "No preprocessing": {"names": False, "normalize": False},
    "Only module 1": {"modules": "first"},
    "Only module 2": {"modules": "second"},
    "MLL RNN = 100": {"max_length": 100},
}
NOT_RUN = "This has not been run."

Builder = Callable[[Sequence[Group], Sequence[Cell]], list[Table]]


def _published_rows(name: str) -> list[dict[str, str]]:
    with (RESOURCES / "published" / f"{name}.csv").open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def grid_rows(table: str) -> list[dict[str, str]]:
    """Return Table 4 or 5 of Wunderle et al., with the models under our names."""
    table_rows = (row for row in _published_rows("wunderle-tables-4-5") if row["table"] == table)
    return [row | {"model": MODELS.get(row["model"], row["model"])} for row in table_rows]


def grid_table(number: str) -> Builder:
    """Return the builder of Table 4 or 5 of Wunderle et al."""

    def build(groups: Sequence[Group], missing: Sequence[Cell]) -> list[Table]:
        keys = telling_choices([group for group in groups if not group.is_baseline])
        extra = [key for key in keys if key not in ("system", *GRID_AXES)]

        def line(group: Group, **fields: Any) -> ResultRow:
            choices = {key: group.choices.get(key, "") for key in (*GRID_AXES, *extra)}
            if "model" not in group.choices:
                choices = {"model": f"({group.choices['system']})"}
            return ResultRow(choices, group, competes=not group.is_baseline, **fields)

        lines, placed = [], []
        absent = [(_grid_cell(entry), entry) for entry in missing]
        for row in grid_rows(number):
            cell = {key: row[key] for key in GRID_AXES}
            singles = (group for group in groups if group.record.kind == "run")
            matching = [group for group in singles if cell.items() <= group.choices.items()]
            reason = _reason([entry for its_cell, entry in absent if its_cell == cell])
            lines += [line(group, published=_scores(row), reason=reason) for group in matching]
            if not matching:
                lines.append(ResultRow(cell, None, None, reason or NOT_RUN, _scores(row)))
            placed += matching
        lines += [line(group) for group in groups if group not in placed]
        notes = [WUNDERLE + " Each is one run on the dev split."]
        if number == "5":
            notes.append(
                "The paper prints hF1 0.594 for bert-large-uncased, all_lower, weighted, flat; "
                "its hP and hR give 0.549."
            )
        title = f"Table {number}{_corpus_suffix(groups)}"
        return [results_table(f"table{number}", title, lines, notes)]

    return build


def ensemble_tables(groups: Sequence[Group], missing: Sequence[Cell]) -> list[Table]:
    """Build Tables 1 and 2 of Wunderle et al."""
    *singles, cited_vote = _published_rows("wunderle-table-2")
    trained = (group for group in groups if group.record.kind == "run" and not group.is_baseline)
    members = [run for group in trained for run in group.runs]
    votes = [group for group in groups if group.record.kind == "ensemble"]
    baselines = [(f"({group.choices['system']})", group) for group in groups if group.is_baseline]
    reason = _reason(missing) or NOT_RUN

    table2 = []
    for number, (run, single) in enumerate(zip_longest(members, singles), 1):
        cited = _scores(single) if single else {}
        if run:
            axes = run.record.axes
            name = f"{axes.get('model', axes['system'])}, seed {axes['seed']}"
            table2.append(ResultRow({"system": name}, grouped([run])[0], published=cited))
        else:
            table2.append(ResultRow({"system": f"member {number}"}, None, None, reason, cited))
    ensembles: list[tuple[str, Group | None]] = [
        (f"ensemble, {vote.choices['method']}", vote) for vote in votes
    ]
    ensembles = ensembles or [("ensemble", None)]
    table2 += [
        ResultRow({"system": name}, vote, None, None if vote else reason, _scores(cited_vote))
        for name, vote in ensembles
    ]
    table2 += [ResultRow({"system": name}, group, competes=False) for name, group in baselines]

    cited_systems, table1 = _published_rows("wunderle-table-1"), []
    for name, group in [*ensembles, *baselines]:
        for language in LANGUAGES:
            cited = {"hF1": cited_systems[0][language]} if (name, group) in ensembles else {}
            table1.append(_language_line({"system": name}, group, language, reason, cited))
    other_teams = "; ".join(
        f"{row['system']} {' / '.join(row[language] for language in LANGUAGES)}"
        for row in cited_systems[1:]
    )
    notes = [
        f"{WUNDERLE} They translated with GPT-4, which OpenAI has since shut down.",
        f"Other teams, in en / bg / mk / ar: {other_teams}.",
    ]
    title2 = f"Table 2: the members and their vote{_corpus_suffix(groups)}"
    return [
        results_table("table2", title2, table2, [WUNDERLE]),
        results_table("table1", "Table 1: the ensemble in each language", table1, notes),
    ]


def laken_tables(groups: Sequence[Group], missing: Sequence[Cell]) -> list[Table]:
    """Build Tables 1 and 2 of Laken."""
    defaults = parts.shipped_part("system", "fralak")["system"]
    varied = {key for variant in VARIANTS.values() for key in variant}
    reason = _reason(missing) or NOT_RUN

    def find(variant: str, with_dev: bool) -> Group | None:
        options = {key: VARIANTS[variant].get(key, defaults[key]) for key in varied}
        for group in groups:
            record = group.record
            fits = "dev" not in (record.splits if with_dev else record.data.trained_on)
            if fits and options.items() <= record.settings.system.items():
                return group
        return None

    table1, table2, submitted = [], [], find("As test submission", with_dev=False)
    for row in _published_rows("laken-table-1"):
        choices, (kind, language) = {"split": row["split"]}, row["split"].split()
        table1.append(_language_line(choices, submitted, language, reason, _scores(row), kind))
    for row in _published_rows("laken-table-2"):
        choices, group = {"variant": row["variant"]}, find(row["variant"], with_dev=True)
        table2.append(_language_line(choices, group, row["language"], reason, _scores(row)))
    table2 += [
        _language_line({"variant": f"({group.choices['system']})"}, group, language, reason, {})
        for group in groups
        if group.is_baseline and "dev" not in group.record.splits
        for language in LANGUAGES
    ]
    title2 = "Table 2: trained on train, validation and any dev split"
    return [
        results_table("table1", "Table 1: trained on train and validation", table1, [LAKEN]),
        results_table("table2", title2, table2, [LAKEN]),
    ]


BY_SWEEP: dict[str | None, Builder] = {
    "table2": ensemble_tables,
    "table4": grid_table("4"),
    "table5": grid_table("5"),
    "fralak": laken_tables,
}


def _language_line(
    choices: dict[str, str],
    group: Group | None,
    language: str,
    reason: str,
    cited: dict[str, str],
    kind: str = "test",
) -> ResultRow:
    choices = choices | {"language": language}
    if group is None:
        return ResultRow(choices, None, None, reason, cited)
    for split, facts in group.record.splits.items():
        if split in (kind, f"{kind}_{language}") and facts.language == language:
            with_translation = choices | {"translation": facts.translation}
            remark = split_remark(group, split)
            return ResultRow(with_translation, group, split, remark, cited, competes=False)
    return ResultRow(choices, None, None, "The corpus has no such split.", cited)


def _grid_cell(entry: Cell) -> dict[str, str]:
    settings = Settings.from_dict(entry.settings)
    choices = {axis: entry.settings[axis]["name"] for axis in GRID_AXES[1:]}
    return {"model": settings.model.label, **choices}


def _reason(missing: Sequence[Cell]) -> str | None:
    return " ".join(dict.fromkeys(entry.reason or NOT_RUN for entry in missing)) or None


def _scores(row: dict[str, str]) -> dict[str, str]:
    return {key: row[key] for key in ("hP", "hR", "hF1")}


def _corpus_suffix(groups: Sequence[Group]) -> str:
    return f", on {groups[0].record.data.name} {groups[0].headline_split}" if groups else ""
