"""An ensemble of finished runs, made from their stored scores. It has a run's files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from persuasion import parts, sharing
from persuasion.config import Part
from persuasion.console import log
from persuasion.errors import UserError, some
from persuasion.files import atomic, digest, link_tree, remove, write_json
from persuasion.hashing import ensemble_hash
from persuasion.inference.card import model_card
from persuasion.runs.folder import Run, ranked
from persuasion.runs.members import Members
from persuasion.runs.result import Header, HeldOut, Marked, Outcome, Result, build_result
from persuasion.saved_model import describe_model, gather_frozen, member_folder
from persuasion.scoring import cross_fitting, mixing
from persuasion.scoring.decisions import is_single
from persuasion.scoring.mixing import Evidence, Mixer
from persuasion.scoring.objective import objective_of
from persuasion.scoring.spans import Marker


def ensemble_in(
    output_dir: Path, runs: Sequence[Run], method: str, votes: int | None, rule: Part | None = None
) -> Run:
    """The ensemble in a folder of its own name, whoever else is building it."""
    rule = rule or _usual_rule(runs, votes)
    own_hash = ensemble_hash([run.result for run in runs], method, votes, rule)
    with sharing.lock(output_dir, own_hash):
        return build_ensemble(runs, output_dir / f"{method}-{own_hash}", method, votes, rule)


def build_ensemble(
    runs: Sequence[Run],
    folder: Path,
    method: str | None = None,
    votes: int | None = None,
    rule: Part | None = None,
) -> Run:
    """By default a vote, or over folds a mean. `votes`, or else `rule`, sets the thresholds."""
    members, rule = Members(runs), rule or _usual_rule(runs, votes)
    method = method or ("mean" if len(members.folds) > 1 and votes is None else "vote")
    check_method(method, votes, len(runs), len(members.folds) > 1)
    own_hash = ensemble_hash([run.result for run in runs], method, votes, rule)
    if Run(folder).finished and Run(folder).result["hash"] == own_hash:
        if not Run(folder).has_weights and all(run.has_weights for run in runs):
            _mend_model(Run(folder), runs)
        return Run(folder)
    if folder.exists() and not _may_replace(Run(folder), runs, method):
        raise UserError(f"{folder} already holds something else. Choose a new folder with -o.")

    taxonomy = members.taxonomy
    pooled = {split: members.pooled(split, method) for split in members.shared_splits()}
    _, scores, gold, folds, _ = pooled["validation"]
    assert gold is not None
    if len(members.folds) == 1:
        folds = cross_fitting.parts_of(len(gold))
    counts_votes = method == "vote" and not is_single(rule)
    chooser = mixing.by_votes(len(runs), votes) if counts_votes else parts.bound(rule)
    chooser = parts.offered(chooser, objective=objective_of(runs[0].metric_config))
    evidence = Evidence(taxonomy, scores, gold)
    mixer, decision = mixing.choose(Mixer(method, members.teams(runs)), chooser, evidence)
    asked, votes = votes, round(decision.thresholds[0] * len(runs) + 0.5) if counts_votes else None

    outcomes = {}
    for split, (ids, scores, gold, _, groups) in pooled.items():
        mixed = mixer.finish(scores)
        labels = decision(mixed)
        if split == "validation":
            mixed, labels = mixing.cross_fitted(mixer, chooser, evidence, folds)
        outcomes[split] = Outcome(ids, mixed, labels, gold, groups)
    marker = _mark(members, outcomes, folds)
    header = _header(members, list(pooled), own_hash)
    if eyes := {run.result["axes"].get("vision", "") for run in runs} - {""}:
        header["axes"]["vision"] = "+".join(sorted(eyes))  # one member that sees is enough
    header["axes"]["method"] = f"{votes or method} of {len(runs)}"
    if not counts_votes:
        header["axes"]["threshold"] = rule["name"]
    details = {"members": [run.name for run in runs], "votes": votes, **mixer.to_dict()}
    details |= marker.to_dict() if marker else {}

    with atomic(folder) as scratch:
        result = build_result(scratch, header, decision, outcomes, details)
        result = ranked(scratch, result, runs, asked)
        _add_model(scratch / "model", runs, result)
        write_json(scratch / "result.json", result)
        remove(folder)
    for run in runs:
        if run.has_weights:
            run.pin(f"ensemble {folder.resolve()}")
    return Run(folder)


def _may_replace(old: Run, runs: Sequence[Run], method: str) -> bool:
    """An empty folder, or this ensemble from before its members were trained again for weights."""
    if not (old.readable and old.is_ensemble):
        return old.path.is_dir() and not any(old.path.iterdir())
    same = (sorted(old.result["members"]), old.result["method"]) == (
        sorted(r.name for r in runs),
        method,
    )
    return same and not (old.has_weights or old.foreign_files) and all(r.has_weights for r in runs)


def check_method(method: str, votes: int | None, members: int, over_folds: bool) -> None:
    if members < 2:
        raise UserError("An ensemble needs two runs or more.")
    if method == "vote" and over_folds:
        raise UserError("Folds share no example to choose a vote on. Use the method mean or stack.")
    if votes is not None and (method != "vote" or not 1 <= votes <= members):
        raise UserError(f"A number of votes goes with the method vote, and takes 1 to {members}.")


def _mark(
    members: Members, outcomes: dict[str, Outcome], folds: NDArray[np.int64]
) -> Marker | None:
    """Add spans to the outcomes. On validation, each fold takes the others' threshold."""
    if not (labels := {one for run in members.runs for one in run.result.get("span_labels", ())}):
        return None
    marker = Marker(members.taxonomy, labels)
    for split in sorted(outcomes, key=lambda name: name != "validation"):
        if not (found := members.words(split)):
            continue
        (words, gold), given = found, outcomes[split].predicted
        markers = [marker] * len(words)
        if split == "validation" and gold:
            tallies = marker.tallies(words, given, gold)
            by_fold = {fold: marker.tuned(tallies[:, folds != fold]) for fold in set(folds)}
            marker, markers = marker.tuned(tallies), [by_fold[fold] for fold in folds]
        spans = [own([words[row]], given[row, None])[0] for row, own in enumerate(markers)]
        outcomes[split] = outcomes[split]._replace(marked=Marked(words, spans, gold))
    return marker


def _usual_rule(runs: Sequence[Run], votes: int | None) -> Part:
    """One of these two if all members have it, and else one threshold for all labels."""
    rules = {run.result["axes"].get("threshold") for run in runs}
    inherited = votes is None and rules in ({"single"}, {"per_class_shrunk"})
    return parts.shipped("threshold", str(rules.pop()) if inherited else "global")


def _header(members: Members, splits: list[str], own_hash: str) -> Header:
    runs, first = members.runs, members.runs[0].result

    def split_facts(split: str) -> HeldOut:
        own = [run.result["splits"][split] for run in runs]
        if split == "validation" and len(members.folds) > 1:
            folds = [fold[0].result["splits"][split] for fold in members.folds]
            return own[0] | {
                "hash": digest(sorted(one["hash"] for one in folds)),
                "inputs": digest(sorted(one["inputs"] for one in folds)),
                "folds": [one["hash"] for one in folds],
                "examples": sum(one["examples"] for one in folds),
            }
        return own[0] | {
            "translation": " + ".join(sorted({facts["translation"] for facts in own})),
            "untranslated": {k: v for facts in own for k, v in facts["untranslated"].items()},
        }

    shared = {
        k: v for k, v in first["axes"].items() if all(r.result["axes"].get(k) == v for r in runs)
    }
    scored = [split for split in splits if split in first["metrics"] and split != "validation"]
    return {
        "kind": "ensemble",
        "hash": own_hash,
        "training_key": own_hash,
        "sweep": None,
        "axes": shared | {"system": "ensemble"},
        "objective": runs[0].metric,
        "metric": runs[0].metric_config,
        "data": first["data"] | {"headline": next(iter(scored), "validation")},
        "splits": {split: split_facts(split) for split in splits},
    }


def _mend_model(ensemble: Run, members: Sequence[Run]) -> None:
    by_name = {run.name: run for run in members}
    with atomic(ensemble.model) as scratch:
        _add_model(scratch, [by_name[name] for name in ensemble.result["members"]], ensemble.result)
        remove(ensemble.model)


def _add_model(folder: Path, members: Sequence[Run], result: Result) -> None:
    if bare := [run.name for run in members if not run.has_weights]:
        log.warning(
            "The ensemble has scores but cannot predict, since %s kept no weights. "
            "Train with keep=all to have them.",
            some(bare),
        )
        return
    for number, run in enumerate(members):
        link_tree(run.model, member_folder(folder, number))
    gather_frozen(folder)
    describe_model(folder, result, model_card(result, [run.result for run in members]))
