"""This module tells one run from start to end: prepare the data, fit, score, decide and store."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import filterfalse
from typing import Any

import numpy as np

from persuasion.base.console import explain, log
from persuasion.base.errors import UserError
from persuasion.base.files import remove
from persuasion.config import parts
from persuasion.data.examples import Split
from persuasion.execution import ranks
from persuasion.execution.signals import HeldSignals, exit_as_error
from persuasion.execution.usage import Usage
from persuasion.formats import sketch
from persuasion.formats.ranking_scores import with_ranking_scores
from persuasion.formats.result import Header, Refit
from persuasion.formats.run_files import OWN_CODE, RunFiles
from persuasion.formats.saved_model import save_weights
from persuasion.pipeline import leaks, refitting, reuse, targets
from persuasion.pipeline.freeing import free_memory
from persuasion.pipeline.headers import header_of
from persuasion.pipeline.plan import Request
from persuasion.pipeline.run_data import RunData
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.runs.annotations import annotate
from persuasion.runs.folder import Run
from persuasion.scoring.base_rates import for_choosing
from persuasion.scoring.decisions import Decision
from persuasion.scoring.objective import epoch_key
from persuasion.scoring.outcomes import VALIDATION, Outcome, rule_of, tuning_split, with_spans
from persuasion.scoring.output import Output
from persuasion.scoring.recalibrating import calibrated_if_it_helps
from persuasion.systems.base import Epoch, Session, System

Facts = dict[str, Any]  # fields of result.json that tell of the training


@exit_as_error()
def make(plan: TrainingPlan, request: Request) -> None:
    """Make the planned run. The caller holds the plan's lock, and has finished its needs."""
    run, data, folds = plan.run, plan.data, plan.needed("fold")

    # 1. Prepare the data, so that a translator fails before any training.
    held_out = data.prepare_held_out()
    header = header_of(plan, held_out, request.sweep)
    if folds:  # a refit trains on its validation texts, so its folds have scored those
        del held_out[VALIDATION]
    donor = reuse.run_to_reuse(plan, header.splits, request.needs_weights)
    if not donor:
        plan.system.check_machine()

    annotate(run, plan.settings)
    with (
        run.in_work(header.settings.to_dict()),
        request.tracker.running(run, header),
        Usage() as cost,
        ExitStack() as until_stored,
    ):
        if donor:  # a finished run has the same training, so steps 2 and 3 are skipped
            outputs, facts = reuse.take_over(plan, donor, held_out, header)
        else:
            # 2. Fit the system.
            system, facts = fit(plan, request)
            if not run.checkpoint.exists():  # a stop would lose the training from here on
                until_stored.enter_context(HeldSignals())

            # 3. Score the held-out splits.
            outputs = {name: data.score(system, split) for name, split in held_out.items()}
            if plan.settings.keep != "none":
                _save_weights(system, run)
            del system
            free_memory()
        _count_unanswered(header, outputs, folds)
        if folds:
            outputs[VALIDATION] = Output.joined([fold.output(VALIDATION) for fold in folds])
            facts["refit"] = Refit(folds=[fold.name for fold in folds])

        # 4. Decide: choose the thresholds on validation, and label every split by them.
        decision, outcomes = decide(data, outputs, header)

        # 5. Store: measure each split, write the files aside, and move them in.
        _save_provenance(plan)
        files = RunFiles.write(run.staging, header, decision, outcomes, facts | cost.so_far())
        run.commit(with_ranking_scores(files, folds))


def fit(plan: TrainingPlan, request: Request) -> tuple[System, Facts]:
    """Fit a new system, and report each epoch to the log, to MLflow and to a search."""
    history: list[Epoch] = []
    score_key = epoch_key(plan.settings.objective)

    def record(epoch: Epoch) -> None:
        history.append(epoch)
        # A system with hundreds of quick epochs has them mirrored at its end.
        if score_key in epoch or plan.settings.refit:
            request.tracker.epoch(epoch)
            keys = (key for key in epoch if key.endswith(("loss", score_key)))
            figures = ", ".join(f"{key} {epoch[key]:.4f}" for key in keys)
            log.info("  epoch %d: %s", epoch["epoch"], figures)
            if request.watch:
                request.watch(history)

    system = plan.new_system()
    train, validation, session = arguments_of_fit(plan)  # first, so only this rank runs a teacher
    if system.distributed:
        ranks.invite(plan.hash)
    log.info("Training on %s: %s.", plan.corpus.name, system.describe(train))
    if session.last_epoch:
        log.info("It stops after epoch %d, the folds' best.", session.last_epoch)
    session = replace(session, record=record, record_update=request.tracker.update)
    training = system.fit(train, validation, session)
    return system, {"history": history, "training": training, "reused_from": None}


def arguments_of_fit(plan: TrainingPlan) -> tuple[Split, Split, Session]:
    """Return the styled training and validation splits, and the session, for `System.fit`."""
    corpus = plan.corpus
    if teachers := plan.needed("teacher"):
        train, session = targets.from_teachers(plan.settings, corpus, teachers)
        free_memory()
    else:
        train, session = corpus.all_train, targets.from_labels(corpus.all_train, corpus.taxonomy)
    last_epoch = refitting.last_epoch(plan.needed("fold")) if plan.settings.refit else None
    session = replace(session, checkpoint=plan.run.checkpoint, last_epoch=last_epoch)
    return plan.data.styled(train), plan.data.styled(corpus.tuning), session


def decide(
    data: RunData, outputs: dict[str, Output], header: Header
) -> tuple[Decision, dict[str, Outcome]]:
    """Choose the thresholds on validation, and label every held-out split by them."""
    corpus, settings = data.corpus, data.settings
    for name, split in corpus.held_out.items():  # a row without a text gets no label
        untranslated = header.splits[name].untranslated
        scores = np.array(outputs[name].scores)
        scores[[row for row, text_id in enumerate(split.ids) if text_id in untranslated]] = 0
        scores[data.wordless_rows(split)] = 0
        outputs[name] = replace(outputs[name], scores=scores)

    rule = rule_of(settings.threshold, settings.metric)
    tuning_scores = outputs[tuning_split(outputs)].scores
    tuning_gold = for_choosing(corpus.tuning, corpus.taxonomy)
    decision = rule(corpus.taxonomy, tuning_scores, tuning_gold)
    if settings.calibrate and not corpus.described:
        decision = calibrated_if_it_helps(decision, tuning_scores, tuning_gold)
    if data.predicts_spans:
        span_labels = corpus.all_train.span_labels
        decision = replace(decision, span_labels=span_labels, span_edge=settings.span_edge)
    outcomes = {
        name: Outcome(split, outputs[name], decision(outputs[name].scores))
        for name, split in corpus.held_out.items()
    }
    return with_spans(decision, outcomes)


def _count_unanswered(header: Header, outputs: Mapping[str, Output], folds: Sequence[Run]) -> None:
    """Note how many of a chat model's replies could not be read, and raise if most could not."""
    if in_folds := sum(fold.record.splits[VALIDATION].unanswered for fold in folds):
        header.splits[VALIDATION].unanswered = in_folds
    for name, output in outputs.items():
        if reasons := Counter(filter(None, output.unanswered or ())):
            header.splits[name].unanswered = reasons.total()
            if 2 * reasons.total() > len(output.scores):
                raise UserError(
                    f"{reasons.total():,} of the {len(output.scores):,} texts of {name} have "
                    f"{reasons.most_common(1)[0][0]}. Choose a stronger model."
                )


def _save_weights(system: System, run: Run) -> None:
    from safetensors import SafetensorError

    try:
        save_weights(system.save, run.staging / "model")
    except (OSError, SafetensorError) as error:
        remove(run.staging / "model")
        raise UserError(
            f"Cannot write the weights to {run.path} ({explain(error)}) Free some disk "
            "space and run the same command again, or use keep=none."
        ) from error


def _save_provenance(plan: TrainingPlan) -> None:
    """Write which texts the model has seen, and a copy of the user's own code."""
    staging = plan.run.staging
    if (staging / "model").exists():
        with suppress(leaks.UnknownTexts):  # what its start has seen is unknown of it too
            sketch.write(leaks.seen_in(plan.settings, plan.needs, plan.corpora), staging / "model")
    for part in filterfalse(parts.is_ours, plan.settings.parts.values()):
        for name, content in parts.code_of_part(part).files.items():
            copy = staging / OWN_CODE / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
