"""An ensemble of finished runs, made from their stored scores. It has a run's files."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from persuasion.console import log
from persuasion.errors import UserError, some
from persuasion.files import atomic, digest, link_tree, write_json
from persuasion.inference.saved import describe_model, member_folder
from persuasion.runs import usage
from persuasion.runs.folder import RUN_FORMAT, Run
from persuasion.runs.outputs import write_split
from persuasion.scoring import thresholds
from persuasion.scoring.scores import Scores, positions
from persuasion.scoring.voting import combine, vote_threshold
from persuasion.taxonomy import LabelMatrix

RULES = {"global": thresholds.shared, "per_class": thresholds.per_class}


def ensemble_hash(members: Sequence[Run], method: str, votes: int | None, rule: str) -> str:
    made_of = [[run.result["hash"], run.result["finished_at"]] for run in members]
    return digest([sorted(made_of), method, votes, rule])


def build_ensemble(
    members: Sequence[Run],
    folder: Path,
    method: str = "vote",
    votes: int | None = None,
    rule: str = "global",
) -> Run:
    """Without `votes`, the number is chosen on validation. `rule` sets the thresholds of a mean."""
    _check(members, method, votes)
    own_hash = ensemble_hash(members, method, votes, rule)
    if Run(folder).finished and Run(folder).result["hash"] == own_hash:
        return Run(folder)
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UserError(f"{folder} already holds something else. Choose a new folder with -o.")

    taxonomy = members[0].taxonomy
    combined = {split: _combined(members, split, method) for split in _shared_splits(members)}
    scores, gold = combined["validation"]
    assert gold is not None
    if method == "vote":
        options = [votes] if votes else range(1, len(members) + 1)
        grid = {vote_threshold(option, len(members)): option for option in options}
        chosen = thresholds.shared(taxonomy, scores.values, gold, grid=list(grid))
        votes = grid[chosen[0]]
    else:
        chosen = RULES[rule](taxonomy, scores.values, gold)

    with atomic(folder) as scratch:
        metrics = {
            split: write_split(
                scratch,
                split,
                taxonomy,
                scores,
                thresholds.decide(taxonomy, scores.values, chosen),
                gold,
            )
            for split, (scores, gold) in combined.items()
        }
        result: dict[str, Any] = _facts(members, list(combined), own_hash) | {
            "method": method,
            "votes": votes,
            "thresholds": dict(zip(taxonomy.labels, chosen.tolist(), strict=True)),
            "metrics": {split: found for split, found in metrics.items() if found},
        }
        result["axes"]["method"] = (
            f"{votes} of {len(members)}" if votes else f"mean of {len(members)}"
        )
        _add_model(scratch / "model", members, result)
        write_json(scratch / "result.json", result)
    for run in members:
        if run.has_weights:
            run.pin(f"ensemble {folder.resolve()}")
    return Run(folder)


def _check(members: Sequence[Run], method: str, votes: int | None) -> None:
    if len(members) < 2:
        raise UserError("An ensemble needs two runs or more.")
    if votes is not None and (method != "vote" or not 1 <= votes <= len(members)):
        raise UserError(f"--votes goes with --method vote, and takes 1 to {len(members)}.")
    first_of: dict[str, Run] = {}
    for run in members:
        positions(members[0].taxonomy.labels, run.taxonomy.labels, "labels", run.path)
        if run.taxonomy != members[0].taxonomy:
            raise UserError(f"{run.path} and {members[0].path} differ in hierarchy. Leave one out.")
        if (twin := first_of.setdefault(run.result["training_key"], run)) is not run:
            log.warning(
                "%s is the same training as %s, which so counts twice.", run.name, twin.name
            )


def _shared_splits(members: Sequence[Run]) -> list[str]:
    names = dict.fromkeys(split for run in members for split in run.result["splits"])
    shared = [split for split in names if all(split in run.result["splits"] for run in members)]
    if left_out := [split for split in names if split not in shared]:
        log.warning("Leaving out %s, which not every member holds out.", some(left_out))
    return shared


def _combined(members: Sequence[Run], split: str, method: str) -> tuple[Scores, LabelMatrix | None]:
    ids, labels = members[0].predicted(split)[0], members[0].taxonomy.labels

    def by_id(run: Run, found: tuple[list[str], LabelMatrix]) -> LabelMatrix:
        return found[1][positions(ids, found[0], f"{split} ids", run.path)]

    opinions = [
        (
            run.scores(split).aligned(ids, labels, f"{run.path} ({split})"),
            by_id(run, run.predicted(split)),
        )
        for run in members
    ]
    golds = [(run, by_id(run, run.gold(split))) for run in members if split in run.metrics]
    for run, gold in golds[1:]:
        if not np.array_equal(gold, golds[0][1]):
            raise UserError(
                f"{run.path} and {golds[0][0].path} have different gold labels in {split}. "
                "Use runs on the same data."
            )
    return Scores(ids, labels, combine(method, opinions)), golds[0][1] if golds else None


def _facts(members: Sequence[Run], splits: list[str], own_hash: str) -> dict[str, Any]:
    first = members[0].result

    def split_facts(split: str) -> dict[str, Any]:
        own = [run.result["splits"][split] for run in members]
        return own[0] | {
            "translation": " + ".join(sorted({facts["translation"] for facts in own})),
            "untranslated": {k: v for facts in own for k, v in facts["untranslated"].items()},
        }

    shared = {
        k: v for k, v in first["axes"].items() if all(r.result["axes"].get(k) == v for r in members)
    }
    scored = [split for split in splits if split in first["metrics"] and split != "validation"]
    return {
        "format": RUN_FORMAT,
        "kind": "ensemble",
        "hash": own_hash,
        "training_key": own_hash,
        "sweep": None,
        "axes": shared | {"system": "ensemble"},
        "members": [run.name for run in members],
        "data": first["data"] | {"headline": next(iter(scored), "validation")},
        "splits": {split: split_facts(split) for split in splits},
        "taxonomy": first["taxonomy"],
        "versions": usage.versions(),
        "finished_at": datetime.now(UTC).isoformat(),
    }


def _add_model(folder: Path, members: Sequence[Run], result: dict[str, Any]) -> None:
    if bare := [run.name for run in members if not run.has_weights]:
        log.warning(
            "The ensemble has scores but cannot predict, since %s kept no weights. "
            "Train with keep=all to have them.",
            some(bare),
        )
        return
    for number, run in enumerate(members):
        link_tree(run.model, member_folder(folder, number))
    describe_model(folder, result)
