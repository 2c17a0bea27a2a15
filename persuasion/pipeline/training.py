"""Making a planned run: fit or reuse, score, decide, and commit the files."""

import gc
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np

from persuasion.base.console import explain, log
from persuasion.base.errors import UserError
from persuasion.base.files import link_tree, remove
from persuasion.config import parts
from persuasion.config.settings import Settings
from persuasion.data.examples import Split
from persuasion.execution import ranks
from persuasion.execution.signals import HeldSignals, exit_as_error
from persuasion.execution.usage import Usage
from persuasion.formats import sketch
from persuasion.formats.result import Header, Refit
from persuasion.formats.run_files import OWN_CODE, RunFiles
from persuasion.formats.saved_model import WEIGHTS
from persuasion.pipeline import leaks, refitting, targets
from persuasion.pipeline.headers import header_of
from persuasion.pipeline.plan import Request
from persuasion.pipeline.reuse import inputs_of, run_to_reuse
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.runs import cross_fitting
from persuasion.runs.folder import Run
from persuasion.scoring.base_rates import for_choosing
from persuasion.scoring.decisions import Decision
from persuasion.scoring.objective import epoch_key
from persuasion.scoring.outcomes import VALIDATION, Outcome, rule_of, tuning_split, with_spans
from persuasion.scoring.output import Output
from persuasion.scoring.recalibrating import calibrated_if_it_helps
from persuasion.systems.base import Epoch, Session, System

Scored = tuple[dict[str, Output], dict[str, Any]]  # by split; and facts of the training


@exit_as_error()
def make(plan: TrainingPlan, request: Request) -> None:
    """Whoever calls this holds the plan's lock, and has finished its needs."""
    run, folds = plan.run, plan.needed("fold")
    held_out, untranslated = plan.prepare()  # before training, so that a translator fails early
    header = header_of(plan, held_out, untranslated, request.sweep)
    if folds:
        del held_out[VALIDATION]
    if not (donor := run_to_reuse(plan, header.splits, request.needs_weights)):
        plan.system.check_machine()
    in_work, shown = run.in_work(header.settings.to_dict()), request.tracker.running(run, header)
    with in_work, shown, Usage() as cost, ExitStack() as until_committed:
        if donor:
            outputs, facts = _reuse(plan, donor, held_out, header)
        else:
            outputs, facts = _fit_and_score(plan, held_out, request, until_committed)
            free_memory()
        _count_unanswered(header, outputs, folds)
        if folds:  # they stand for its validation, since it has seen all those texts
            outputs[VALIDATION] = Output.joined([one.output(VALIDATION) for one in folds])
            facts["refit"] = Refit(folds=[one.name for one in folds])
        if (model := run.staging / "model").exists():
            with suppress(leaks.Unknown):  # then it is unknown of this model too
                sketch.write(leaks.seen_in(plan.settings, plan.needs, plan.corpora), model)
        _copy_own_code(plan.settings, run.staging / OWN_CODE)
        decision, outcomes = _decide(plan, outputs, header)
        files = RunFiles.write(run.staging, header, decision, outcomes, facts | cost.so_far())
        run.commit(cross_fitting.ranked(files, folds))


def arguments_of_fit(plan: TrainingPlan) -> tuple[Split, Split, Session]:
    """Every rank works them out for itself."""
    if teaching := plan.needed("teacher"):
        train, session = targets.of_teachers(plan.settings, plan.corpus, teaching)
        free_memory()
    else:
        session = targets.of_labels(train := plan.corpus.all_train, plan.corpus.taxonomy)
    last_epoch = refitting.last_epoch(plan.needed("fold")) if plan.settings.refit else None
    session = replace(session, checkpoint=plan.run.checkpoint, last_epoch=last_epoch)
    return plan.styled(train), plan.styled(plan.corpus.tuning), session


def free_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()


def _reuse(plan: TrainingPlan, donor: Run, held_out: Mapping[str, Split], header: Header) -> Scored:
    log.info("Same training as %s: taking it from there.", donor.name)
    theirs = donor.record
    scored = {inputs: name for name, inputs in inputs_of(plan, theirs.splits).items()}
    wanted = inputs_of(plan, header.splits)
    system: System | None = None
    outputs = {}
    for name, split in held_out.items():
        if same := scored.get(wanted[name]):
            outputs[name] = donor.output(same)
            if unanswered := theirs.splits[same].unanswered:
                header.splits[name].unanswered = unanswered
            continue
        if system is None:
            system = plan.new_system()
            system.load(donor.model / WEIGHTS)
        outputs[name] = plan.infer(system, name, split)
    if system is not None:
        del system
        free_memory()
    if donor.has_weights and plan.settings.keep != "none":
        link_tree(donor.model / WEIGHTS, plan.run.staging / "model" / WEIGHTS)
    facts = {"history": theirs.history, "training": theirs.training}
    return outputs, facts | {"reused_from": theirs.reused_from or donor.name}


def _fit_and_score(
    plan: TrainingPlan, held_out: Mapping[str, Split], request: Request, until_committed: ExitStack
) -> Scored:
    history: list[Epoch] = []
    score_key = epoch_key(plan.settings.objective)

    def record(epoch: Epoch) -> None:
        history.append(epoch)
        # A system with hundreds of quick epochs has them mirrored at its end.
        if score_key in epoch or plan.settings.refit:
            request.tracker.epoch(epoch)
            shown = (f"{k} {v:.4f}" for k, v in epoch.items() if k.endswith(("loss", score_key)))
            log.info("  epoch %d: %s", epoch["epoch"], ", ".join(shown))
            if request.watch:
                request.watch(history)

    system, run = plan.new_system(), plan.run
    train, validation, session = arguments_of_fit(plan)  # first, so only this rank runs a teacher
    if system.distributed:
        ranks.invite(plan.hash)
    log.info("Training on %s: %s.", plan.corpus.name, system.describe(train))
    if session.last_epoch:
        log.info("It stops after epoch %d, the folds' best.", session.last_epoch)
    facts = system.fit(train, validation, replace(session, record=record))
    if not run.checkpoint.exists():  # then a stop would now lose the training
        until_committed.enter_context(HeldSignals())
    outputs = {name: plan.infer(system, name, one) for name, one in held_out.items()}
    if plan.settings.keep != "none":
        _save_weights(system, run)
    return outputs, {"history": history, "training": facts, "reused_from": None}


def _count_unanswered(header: Header, outputs: Mapping[str, Output], folds: Sequence[Run]) -> None:
    if of_folds := sum(one.record.splits[VALIDATION].unanswered for one in folds):
        header.splits[VALIDATION].unanswered = of_folds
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


def _copy_own_code(settings: Settings, folder: Path) -> None:
    for part in filterfalse(parts.is_ours, settings.parts.values()):
        for name, content in parts.code(part).files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def _decide(
    plan: TrainingPlan, outputs: dict[str, Output], header: Header
) -> tuple[Decision, dict[str, Outcome]]:
    """Choose the thresholds on validation, and label every split by them."""
    corpus, settings, taxonomy = plan.corpus, plan.settings, plan.corpus.taxonomy
    for name, split in corpus.held_out.items():  # no text, so no label
        failed = header.splits[name].untranslated
        scores = np.array(outputs[name].scores)
        scores[[row for row, one in enumerate(split.ids) if one in failed]] = 0
        scores[plan.wordless(split)] = 0
        outputs[name] = replace(outputs[name], scores=scores)
    rule, gold = rule_of(settings.threshold, settings.metric), for_choosing(corpus.tuning, taxonomy)
    decision = rule(taxonomy, scores := outputs[tuning_split(outputs)].scores, gold)
    if settings.calibrate and not corpus.described:
        decision = calibrated_if_it_helps(decision, scores, gold)
    if plan.predicts_spans:
        decision = replace(decision, span_labels=corpus.all_train.span_labels)
    outcomes = {
        name: Outcome(split, outputs[name], decision(outputs[name].scores))
        for name, split in corpus.held_out.items()
    }
    return with_spans(decision, outcomes)
