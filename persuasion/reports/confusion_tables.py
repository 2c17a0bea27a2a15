"""The labels that a setting confuses, each pair with an example."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from persuasion.base.console import one_line
from persuasion.base.errors import UserError
from persuasion.corpora.loading import Corpora
from persuasion.pipeline.leaks import settings_of
from persuasion.reports.document import Table
from persuasion.reports.resampling import labels_of
from persuasion.runs.folder import Run, singles_of
from persuasion.runs.groups import Group
from persuasion.scoring.confusions import MOST_PAIRS, WHAT_IT_IS, confusions


def confusions_tables(suffix: str, name: str, group: Group, output_dir: Path) -> list[Table]:
    """Each text counts once: on each fold, under the seed that is best on validation."""
    split, ranked = group.headline, sorted(group.runs, key=lambda run: run.validation_score)
    runs = list({run.record.splits[split].hash: run for run in ranked}.values())
    gold, predicted = zip(*(labels_of(run, split) for run in runs), strict=True)
    found = confusions(runs[0].taxonomy, np.ma.concatenate(gold), np.concatenate(predicted))
    if not found:
        return []
    ids, texts = (
        [one for run in runs for one in run.gold(split)[0]],
        _texts(runs, split, output_dir),
    )
    records = [
        {"gold": one.gold, "predicted": one.predicted, "texts": len(one.rows), "share": one.share}
        | {"ids": [ids[row] for row in one.rows]}
        for one in found
    ]
    rows = [
        [
            one.gold,
            one.predicted,
            str(len(one.rows)),
            f"{one.share:.2f}",
            ids[first := one.rows[0]],
            one_line(" ".join(texts.get(ids[first], "").split()), 140),
        ]
        for one in found[:MOST_PAIRS]
    ]
    header = ["missed", "given instead", "texts", "share", "id", "example"]
    notes = [f"{WHAT_IT_IS} The share is of the texts that have the missed label."]
    table = Table(
        f"confusions{suffix}", f"Confusions in {split}: {name}", header, rows, notes, records
    )
    table.excerpt = table.cut(range(len(rows)), range(4))  # LaTeX may lack a text's letters
    return [table if texts else table.cut(range(len(rows)), range(5))]


def _texts(runs: list[Run], split: str, output_dir: Path) -> dict[str, str]:
    """A run stores none, so they are there only while its data is as and where it was."""
    corpora, found = Corpora(), dict[str, str]()
    with suppress(UserError, OSError, KeyError):
        singles = (one for run in runs for one in singles_of(run, output_dir))
        for run in {one.record.splits[split].hash: one for one in singles}.values():
            found |= {
                one.id: one.text for one in corpora.get(settings_of(run, corpora)).held_out[split]
            }
    return found
