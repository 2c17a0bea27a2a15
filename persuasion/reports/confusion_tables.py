"""This module tabulates the labels that a setting confuses, each pair with an example."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from persuasion.base.console import one_line
from persuasion.base.errors import UserError
from persuasion.corpora.loading import Corpora
from persuasion.pipeline.leaks import settings_of
from persuasion.reports.document import Table
from persuasion.reports.resampling import labels_of
from persuasion.runs.folder import Run
from persuasion.runs.groups import Group
from persuasion.runs.listing import singles_of
from persuasion.scoring.confusions import DEFINITION, MOST_PAIRS, confusions


def confusions_tables(suffix: str, name: str, group: Group, output_dir: Path) -> list[Table]:
    """Return the table of a setting's confusions, or none if it has no confusion.

    Each text counts once: on each fold, under the seed that is best on validation.
    """
    split, ranked = group.headline_split, sorted(group.runs, key=lambda run: run.validation_score)
    runs = list({run.record.splits[split].hash: run for run in ranked}.values())
    gold, predicted = zip(*(labels_of(run, split) for run in runs), strict=True)
    pairs = confusions(runs[0].taxonomy, np.ma.concatenate(gold), np.concatenate(predicted))
    if not pairs:
        return []
    ids = [example_id for run in runs for example_id in run.gold(split)[0]]
    texts = _texts(runs, split, output_dir)
    rows, records = [], []
    for missed, instead, pair_rows, share in pairs:
        pair_ids = [ids[row] for row in pair_rows]
        record = {"gold": missed, "predicted": instead, "texts": len(pair_ids), "share": share}
        records.append(record | {"ids": pair_ids})
        example = one_line(" ".join(texts.get(pair_ids[0], "").split()), 140)
        rows.append([missed, instead, str(len(pair_ids)), f"{share:.2f}", pair_ids[0], example])
    title, rows = f"Confusions in {split}: {name}", rows[:MOST_PAIRS]
    header = ["missed", "given instead", "texts", "share", "id", "example"]
    notes = [f"{DEFINITION} The share is of the texts that have the missed label."]
    table = Table(f"confusions{suffix}", title, header, rows, notes, records)
    table.excerpt = table.cut(range(len(rows)), range(4))  # LaTeX may lack a text's letters
    return [table if texts else table.cut(range(len(rows)), range(5))]


def _texts(runs: list[Run], split: str, output_dir: Path) -> dict[str, str]:
    """Return the split's texts by id, if the data is as and where it was. A run stores none."""
    corpora, texts = Corpora(), dict[str, str]()
    with suppress(UserError, OSError, KeyError):
        singles = (single for run in runs for single in singles_of(run, output_dir))
        for run in {single.record.splits[split].hash: single for single in singles}.values():
            examples = corpora.get(settings_of(run, corpora)).held_out[split]
            texts |= {example.id: example.text for example in examples}
    return texts
