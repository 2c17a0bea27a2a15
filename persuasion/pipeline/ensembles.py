"""This module plans and makes an ensemble from its members' stored scores, with a run's files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import BaseFileLock

from persuasion.base.cache import cache_dir
from persuasion.base.console import log
from persuasion.base.errors import UserError, first_few
from persuasion.base.files import atomic, digest, link_tree, remove, write_json
from persuasion.config import parts
from persuasion.config.settings import Part
from persuasion.execution import locks
from persuasion.formats.hashes import ensemble_hash
from persuasion.formats.ranking_scores import with_ranking_scores
from persuasion.formats.result import EACH_IN_TURN, Header, HeldOut, Result
from persuasion.formats.run_files import RunFiles
from persuasion.formats.saved_model import describe_model, gather_frozen, member_folder
from persuasion.pipeline.members import Members
from persuasion.pipeline.plan import Need, Plan, Stored
from persuasion.runs.card import model_card
from persuasion.runs.folder import Run
from persuasion.scoring import outcomes
from persuasion.scoring.base_rates import for_choosing
from persuasion.scoring.decisions import Decision, is_single
from persuasion.scoring.mixing import Mixer
from persuasion.scoring.outcomes import VALIDATION, Outcome
from persuasion.scoring.output import Output
from persuasion.scoring.recalibrating import calibrated_if_it_helps


class EnsemblePlan(Plan):
    """An ensemble plan joins finished runs, by default in a vote, and over folds in a mean.

    `votes`, or else `rule`, sets the thresholds. Without a `folder`, the ensemble lies beside its
    first member, under a name of its own.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        method: str | None = None,
        votes: int | None = None,
        rule: Part | None = None,
        folder: Path | None = None,
    ) -> None:
        self.members, self.runs, self.votes = Members(runs), runs, votes
        over_folds = len(self.members.folds) > 1
        self.method = method or ("mean" if over_folds and votes is None else "vote")
        check_method(self.method, votes, len(runs), over_folds)
        self.rule = rule or _default_rule(runs, votes)
        self.counts_votes = self.method == "vote" and not is_single(self.rule)
        self.hash = ensemble_hash([run.record for run in runs], self.method, votes, self.rule)
        self.folder = folder or runs[0].path.parent / f"{self.method}-{self.hash}"
        self._locks = cache_dir() if folder else self.folder.parent

    @property
    def run(self) -> Run:
        return Run(self.folder)

    @property
    def needs(self) -> list[Need]:
        return [Need("member", Stored(run.path)) for run in self.runs]

    def lock(self) -> BaseFileLock:
        return locks.lock(self._locks, self.hash)

    def is_done(self, needs_weights: bool) -> bool:
        """Return whether the ensemble is made, with weights if all its members have them."""
        return self._has_result and (self.run.has_weights or not self._members_have_weights)

    def make(self) -> None:
        """Write the ensemble's folder, or only its model if it has its result already."""
        if self._has_result:
            return _restore_model(self.run, self.runs)
        if self.folder.exists() and not self._may_replace(self.run):
            raise UserError(
                f"{self.folder} already holds something else. Choose a new folder with -o."
            )
        since = f"{self.runs[0].name} was scored by it"
        parts.require_same_code(self.runs[0].record.metric, since, "Repeat the members' commands.")
        mixer, decision, by_split = self._decide()
        votes = round(decision.thresholds[0] * len(self.runs) + 0.5) if self.counts_votes else None
        details = {"members": [run.name for run in self.runs], "votes": votes, **mixer.to_dict()}
        header = self._header(list(by_split), votes)
        with atomic(self.folder) as scratch:
            files = RunFiles.write(scratch, header, decision, by_split, details)
            result = with_ranking_scores(files, self.runs, self.votes)
            _add_model(scratch / "model", self.runs, result)
            write_json(scratch / "result.json", result.to_dict())
            remove(self.folder)

    @property
    def _has_result(self) -> bool:
        return self.run.readable and self.run.record.hash == self.hash

    @property
    def _members_have_weights(self) -> bool:
        return all(run.has_weights for run in self.runs)

    def _may_replace(self, old: Run) -> bool:
        """Return whether the folder is empty, or holds this ensemble without its weights."""
        if not (old.readable and old.is_ensemble):
            return old.path.is_dir() and not any(old.path.iterdir())
        names = sorted(run.name for run in self.runs)
        is_same = (sorted(old.record.members), old.record.method) == (names, self.method)
        return is_same and self._members_have_weights and not (old.has_weights or old.foreign_files)

    def _decide(self) -> tuple[Mixer, Decision, dict[str, Outcome]]:
        """Fit the mixer and the decision. On validation, each fold is labelled by the others'."""
        members, taxonomy, metric = self.members, self.members.taxonomy, self.runs[0].record.metric
        pooled = {split: members.pooled(split, self.method) for split in members.shared_splits()}
        examples, scores, _, folds = pooled[VALIDATION]
        gold = for_choosing(examples, taxonomy)
        folds = folds if len(members.folds) > 1 else outcomes.deal_folds(len(gold))
        if self.counts_votes:
            rule = outcomes.vote_rule(len(self.runs), self.votes, metric)
        else:
            rule = outcomes.rule_of(self.rule, metric)
        unfitted = Mixer(self.method, members.teams(self.runs))
        mixer, decision = outcomes.fit_ensemble(unfitted, rule, taxonomy, scores, gold)

        by_split = {}
        for split, opinions in pooled.items():
            if split == VALIDATION:
                mixed, labels = outcomes.cross_fit_ensemble(
                    unfitted, rule, taxonomy, scores, gold, folds
                )
            else:
                labels = decision(mixed := mixer.finish(opinions.scores))
            by_split[split] = Outcome(opinions.examples, Output(mixed, opinions.words), labels)
        if self.method != "vote" and all(run.record.settings.calibrate for run in self.runs):
            decision = calibrated_if_it_helps(decision, by_split[VALIDATION].output.scores, gold)
        span_labels = {label for run in self.runs for label in run.record.span_labels}
        span_edge = min(run.record.decision.span_edge for run in self.runs)
        decision, by_split = outcomes.with_spans(
            replace(decision, span_labels=span_labels, span_edge=span_edge), by_split
        )
        by_split[VALIDATION] = outcomes.cross_fitted_spans(decision, by_split[VALIDATION], folds)
        return mixer, decision, by_split

    def _header(self, splits: list[str], votes: int | None) -> Header:
        results = [run.record for run in self.runs]
        first = results[0]
        axes = {
            key: value
            for key, value in first.axes.items()
            if all(result.axes.get(key) == value for result in results)
        }
        axes["system"] = "ensemble"
        if vision := {result.axes["vision"] for result in results if "vision" in result.axes}:
            axes["vision"] = "+".join(sorted(vision))  # one member that sees is enough
        axes["method"] = f"{votes or self.method} of {len(results)}"
        if not self.counts_votes:
            axes["threshold"] = self.rule["name"]
        scored = (split for split in splits if split in first.metrics and split != VALIDATION)
        data: dict[str, Any] = {"headline": next(scored, VALIDATION)}
        if first.data.corpora:  # a fold has only some of each
            entries = (item for result in results for item in result.data.corpora.items())
            largest = dict(sorted(entries, key=lambda item: item[1].train_examples))
            data["corpora"] = {name: largest[name] for name in first.data.corpora}
        if len({result.data.left_out for result in results}) > 1:
            data["left_out"] = EACH_IN_TURN
        return Header(
            kind="ensemble",
            hash=self.hash,
            training_key=self.hash,
            sweep=None,
            axes=axes,
            objective=first.objective,
            metric=first.metric,
            data=first.data.model_copy(update=data),
            splits={split: _held_out(self.members, split) for split in splits},
        )


def check_method(method: str, votes: int | None, members: int, over_folds: bool) -> None:
    """Raise if these members cannot be joined by this method and number of votes."""
    if members < 2:
        raise UserError("An ensemble needs two runs or more.")
    if method == "vote" and over_folds:
        raise UserError("Folds share no example to choose a vote on. Use the method mean or stack.")
    if votes is not None and (method != "vote" or not 1 <= votes <= members):
        raise UserError(f"A number of votes goes with the method vote, and takes 1 to {members}.")


def _default_rule(runs: Sequence[Run], votes: int | None) -> Part:
    """Return the members' rule if it is one that carries over, and else one shared threshold."""
    rules = {run.record.axes.get("threshold") for run in runs}
    inherited = votes is None and rules in ({"single"}, {"per_class_shrunk"}, {"calibrated"})
    return parts.shipped_part("threshold", str(rules.pop()) if inherited else "global")


def _held_out(members: Members, split: str) -> HeldOut:
    of_members = [run.record.splits[split] for run in members.runs]
    if split == VALIDATION and len(members.folds) > 1:
        folds = [fold[0].record.splits[split] for fold in members.folds]
        facts = {
            "hash": digest(sorted(fold.hash for fold in folds)),
            "inputs": digest(sorted(fold.inputs for fold in folds)),
            "folds": [fold.hash for fold in folds],
            "examples": sum(fold.examples for fold in folds),
        }
    else:
        facts = {
            "translation": " + ".join(sorted({member.translation for member in of_members})),
            "untranslated": {
                text_id: reason
                for member in of_members
                for text_id, reason in member.untranslated.items()
            },
        }
    return of_members[0].model_copy(update=facts)


def _restore_model(ensemble: Run, members: Sequence[Run]) -> None:
    by_name = {run.name: run for run in members}
    with atomic(ensemble.model) as scratch:
        _add_model(scratch, [by_name[name] for name in ensemble.record.members], ensemble.record)
        remove(ensemble.model)


def _add_model(folder: Path, members: Sequence[Run], result: Result) -> None:
    if without_weights := [run.name for run in members if not run.has_weights]:
        log.warning(
            "The ensemble has scores but cannot predict, since %s kept no weights. "
            "Train with keep=all to have them.",
            first_few(without_weights),
        )
        return
    for number, run in enumerate(members):
        link_tree(run.model, member_folder(folder, number))
    gather_frozen(folder)
    describe_model(folder, result, model_card(result, [run.record for run in members]))
