"""One run from top to bottom: prepare, fit or reuse, score, decide, commit and mirror."""

import gc
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from persuasion import sharing
from persuasion.config import Settings
from persuasion.console import explain, log
from persuasion.data.corpora import Corpora
from persuasion.data.examples import Split
from persuasion.errors import UserError
from persuasion.files import link_tree, remove
from persuasion.hardware import rank_and_size
from persuasion.runs import leaks, ranks, refitting
from persuasion.runs.folder import Run, ranked, tidy
from persuasion.runs.identity import find_finished
from persuasion.runs.lessons import lesson_of
from persuasion.runs.plan import Plan, Untranslated, refuse_idle_settings
from persuasion.runs.recipes import with_recipe
from persuasion.runs.result import Header, Marked, Outcome, build_result
from persuasion.runs.tracking import Tracker
from persuasion.runs.usage import Usage
from persuasion.saved_model import WEIGHTS
from persuasion.scoring.cross_fitting import rule_of
from persuasion.scoring.decisions import Decision
from persuasion.scoring.objective import epoch_key
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.spans import Marker
from persuasion.scoring.word_scores import WordScores
from persuasion.signals import HeldSignals, exit_as_error
from persuasion.systems.base import Record, System

Watch = Callable[[list[Record]], None]  # sees the epochs so far, and may raise `Pruned`
Said = tuple[Probabilities, list[WordScores] | None]  # of a split's texts, and of their words
Scored = tuple[dict[str, Said], dict[str, Any]]  # by split; and facts of the training


class Busy(Exception):
    """Another command is doing the same training."""


class Caller(NamedTuple):
    """Who wants the run, and how."""

    tracker: Tracker
    needs_weights: bool
    sweep: str | None = None
    watch: Watch | None = None
    waits: bool = True  # for another command that has the same training; else `Busy` is raised


def run(settings: Settings) -> Run | None:
    """Do one run, or find it done. Under `accelerate launch`, ranks above 0 get None."""
    corpora, (rank, size) = Corpora(), rank_and_size()
    caller = Caller(Tracker(settings.tracking), needs_weights=settings.keep != "none")
    refuse_idle_settings([settings])
    settings = with_recipe(settings, corpora)
    found = find_finished(settings, corpora) if size == 1 else None
    if found and found.is_done(caller.needs_weights):
        log.info("This run is already finished.")
        caller.tracker.mirror(found)
    else:
        plan = Plan(settings, corpora)
        for fold in refitting.fold_settings(settings) if size > 1 else ():
            run(fold)  # all ranks go through them together
        if rank > 0:
            ranks.help_to_fit(plan)
            return None
        log.info("\n".join(plan.data_report()))
        if plan.run.is_done(caller.needs_weights):
            log.info("%s has these results already.", plan.run.name)
        with ranks.leading():
            found = finish(plan, caller)
    tidy(settings.output_folder)
    if found.result["sweep"] and caller.needs_weights:
        found.pin("a single run")
    return found


def finish(plan: Plan, caller: Caller) -> Run:
    """Bring a planned run to its end, once, whoever else works in the same folder."""
    if not plan.run.is_done(caller.needs_weights):
        for fold in plan.folds:
            finish(fold, caller._replace(needs_weights=False))
        held = sharing.lock(plan.output_dir, plan.training_key)
        if not sharing.try_to_take(held):
            if not caller.waits:
                raise Busy
            log.info("Waiting for another command that trains %s.", plan.run.name)
            held.acquire()
        try:
            if not plan.run.is_done(caller.needs_weights):  # as the other command may have left it
                log.info("Run %s", plan.run.name)
                (ranks.spawn if ranks.are_wanted(plan) else make)(plan, caller)
        finally:
            held.release()
    caller.tracker.mirror(plan.run)
    return plan.run


@exit_as_error()
def make(plan: Plan, caller: Caller) -> None:
    """The run itself. Whoever calls this holds the lock of its training."""
    run = plan.run
    held_out, untranslated = plan.prepare()  # before training, so that a translator fails early
    header = plan.header(held_out, untranslated, caller.sweep)
    if plan.folds:
        del held_out["validation"]
    details: dict[str, Any] = {"settings": plan.stored_settings, "identity": plan.identity}
    if not (twin := _twin_to_reuse(plan, header, caller.needs_weights)):
        plan.system.check_machine()
    shown = caller.tracker.running(run, {**header, **details})
    in_work = run.in_work(plan.stored_settings)
    with in_work, shown, sharing.CoreShare(), Usage() as cost, ExitStack() as until_committed:
        if twin:
            scores, facts = _reuse(plan, twin, held_out, header)
        else:
            scores, facts = _fit_and_score(plan, held_out, caller, until_committed)
            free_memory()
        if folds := plan.fold_runs:
            scores["validation"] = refitting.held_out_scores(folds, plan.marks_spans)
            facts["refit"] = refitting.facts(folds)
        decision, outcomes = _decide(plan, scores, untranslated)
        if plan.marks_spans:
            facts |= _mark(plan, scores, outcomes).to_dict()
        if plan.settings.fine_tunes and (model := run.staging / "model").exists():
            with suppress(leaks.Unknown):  # then it is unknown of this model too
                leaks.write_sketch(leaks.seen_in(plan.settings, plan.teachers, plan.corpora), model)
        details |= facts | cost.so_far()
        result = build_result(run.staging, header, decision, outcomes, details)
        run.commit(ranked(run.staging, result, folds))


def free_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()


def _twin_to_reuse(plan: Plan, header: Header, needs_weights: bool) -> Run | None:
    """A finished run of the same training that has all that this one needs."""
    wanted = set(_seen(plan, header).values())
    for twin in sorted(plan.twins(), key=lambda run: not run.has_weights):
        if twin.has_weights or (
            wanted <= {*_seen(plan, twin.result).values()} and not needs_weights
        ):
            return twin
    return None


def _seen(plan: Plan, header: Header) -> dict[str, str]:
    """Equal for splits that one training scores alike. Offsets need the very same texts."""
    return {
        name: split["inputs"] + (split["hash"] if plan.marks_spans else "")
        for name, split in header["splits"].items()
    }


def _reuse(plan: Plan, twin: Run, held_out: Mapping[str, Split], header: Header) -> Scored:
    log.info("Same training as %s: taking it from there.", twin.name)
    theirs = twin.result
    scored = {seen: name for name, seen in _seen(plan, theirs).items()}
    system: System | None = None
    scores: dict[str, Said] = {}
    for name, split in held_out.items():
        if same := scored.get(_seen(plan, header)[name]):
            words = twin.words(same) if twin.has_spans(same) else None
            scores[name] = twin.scores(same).values, words
            continue
        if system is None:
            system = plan.new_system()
            system.load(twin.model / WEIGHTS)
        scores[name] = _score(plan, system, name, split)
    if twin.has_weights and plan.settings.keep != "none":
        link_tree(twin.model / WEIGHTS, plan.run.staging / "model" / WEIGHTS)
    facts = {"history": theirs["history"], "training": theirs["training"]}
    return scores, facts | {"reused_from": theirs["reused_from"] or twin.name}


def _fit_and_score(
    plan: Plan, held_out: Mapping[str, Split], caller: Caller, until_committed: ExitStack
) -> Scored:
    history: list[Record] = []
    merit = epoch_key(plan.settings.objective)

    def record(epoch: Record) -> None:
        history.append(epoch)
        # A system with hundreds of quick epochs has them mirrored at its end.
        if merit in epoch or plan.folds:
            caller.tracker.epoch(epoch)
            shown = (f"{k} {v:.4f}" for k, v in epoch.items() if k.endswith(("loss", merit)))
            log.info("  epoch %d: %s", epoch["epoch"], ", ".join(shown))
            if caller.watch:
                caller.watch(history)

    system, run = plan.new_system(), plan.run
    train, validation, session = lesson_of(plan)  # first, so that only this rank runs a teacher
    if plan.teachers:
        free_memory()
    ranks.call_the_others(to_fit=system.distributed)
    log.info("Training on %s: %s.", plan.corpus.name, system.describe(train))
    if session.last_epoch:
        log.info("It stops after epoch %d, the folds' best.", session.last_epoch)
    training = system.fit(train, validation, replace(session, record=record))
    if not run.checkpoint.exists():  # then a stop would now lose the training
        until_committed.enter_context(HeldSignals())
    scores = {name: _score(plan, system, name, one) for name, one in held_out.items()}
    if plan.settings.keep != "none":
        _save_weights(system, run)
    return scores, {"history": history, "training": training, "reused_from": None}


def _score(plan: Plan, system: System, name: str, split: Split) -> Said:
    words = plan.marks_spans and not plan.is_translated(plan.corpus.held_out[name])
    found = plan.predictor(system, split).infer(split, words)
    return found.scores, None if found.words is None else list(found.words)


def _save_weights(system: System, run: Run) -> None:
    from safetensors import SafetensorError

    folder = run.staging / "model" / WEIGHTS
    try:
        folder.mkdir(parents=True)
        system.save(folder)
        for path in folder.rglob("*.safetensors"):  # the library makes them private
            path.chmod(folder.stat().st_mode & 0o666)
    except (OSError, SafetensorError) as error:
        remove(folder.parent)
        raise UserError(
            f"Cannot write the weights to {run.path} ({explain(error)}) Free some disk "
            "space and run the same command again, or use keep=none."
        ) from error


def _decide(
    plan: Plan, said: Mapping[str, Said], untranslated: Untranslated
) -> tuple[Decision, dict[str, Outcome]]:
    """Choose the thresholds on validation, and label every split by them."""
    taxonomy, scores = plan.corpus.taxonomy, {name: one[0] for name, one in said.items()}
    for name, split in plan.corpus.held_out.items():  # no text, so no label
        failed = [row for row, one in enumerate(split.ids) if one in untranslated.get(name, ())]
        scores[name] = np.array(scores[name])
        scores[name][failed + plan.wordless(split)] = 0
    rule = rule_of(plan.settings.threshold, plan.settings.metric)
    chosen = rule(taxonomy, scores["validation"], taxonomy.encode(plan.corpus.validation.gold))
    decision, outcomes = Decision.of(taxonomy, chosen), {}
    for name, split in plan.corpus.held_out.items():
        gold = None if split.labels is None else taxonomy.encode(split.labels)
        outcomes[name] = Outcome(
            split.ids, scores[name], decision(scores[name]), gold, split.groups
        )
    return decision, outcomes


def _mark(plan: Plan, said: Mapping[str, Said], outcomes: dict[str, Outcome]) -> Marker:
    """Choose the span threshold on validation, and add each split's spans to its outcome."""
    corpus = plan.corpus
    marker = Marker(corpus.taxonomy, corpus.all_train.span_labels)
    if (gold := corpus.validation.spans) and (words := said["validation"][1]):
        marker = marker.tuned(marker.tallies(words, outcomes["validation"].predicted, gold))
    for name, (_, words) in said.items():
        if words:
            spans = marker(words, outcomes[name].predicted)
            marked = Marked(words, spans, corpus.held_out[name].spans)
            outcomes[name] = outcomes[name]._replace(marked=marked)
    return marker
