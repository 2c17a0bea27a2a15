"""This module adapts a model to a user's texts, from a few that they have labelled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from persuasion.analysis.lineage import before_all_of, learnt_hashes
from persuasion.analysis.score_cache import ScoredTexts, fingerprint, score_all
from persuasion.base.cache import TextCache
from persuasion.base.console import log, pluralize, progress
from persuasion.base.errors import UserError
from persuasion.base.files import link_files, remove, scratch_beside, write_json, write_text
from persuasion.base.outputs import move_into
from persuasion.config import parts
from persuasion.config.settings import DataConfig, Settings
from persuasion.corpora import splits
from persuasion.data.examples import Split, numbered
from persuasion.data.styles import style_of
from persuasion.data.taxonomy import LabelMatrix, Taxonomy
from persuasion.execution.signals import HeldSignals
from persuasion.formats import adapted, sketch
from persuasion.formats.adapted import ADAPTED, ORIGINAL, CrossFitted
from persuasion.formats.file_index import model_files
from persuasion.formats.saved_model import (
    DESCRIPTION,
    MODEL_FORMAT,
    SKETCH,
    save_weights,
    weight_files,
)
from persuasion.formats.sketch import Seen, hash_of_text
from persuasion.inference.model import Model
from persuasion.pipeline import targets
from persuasion.predictors.styled import Styled
from persuasion.predictors.windowed import Windowed
from persuasion.runs import card
from persuasion.scoring import intervals, recalibrating
from persuasion.scoring.best_constant import best_constant
from persuasion.scoring.decisions import Decision
from persuasion.scoring.objective import HF1, OBJECTIVES, Objective
from persuasion.scoring.outcomes import FOLDS, Chooser, Folds, cross_fit_decision
from persuasion.scoring.scores import Floats, Probabilities
from persuasion.systems.base import System

FEWEST_TEXTS = 20
SURE_ENOUGH = 0.8  # the share of resamples in which training must gain
METRICS = (OBJECTIVES["micro_f1"], HF1)
AS_IT_WAS, RECALIBRATED, TRAINED = "as it was", "recalibrated", "trained on"


class Retraining(NamedTuple):
    """A retraining says how a model is trained on, if that is tried."""

    seed: int = 0  # of the folds too
    epochs: int = 4  # with 0, it is only recalibrated
    lr: float | None = None  # by default that of `recipe=small` for the model


class Candidate(NamedTuple):
    """A candidate is one way of adapting: its decision, and its cross-fitted predictions."""

    decision: Decision
    probabilities: Probabilities
    labels: LabelMatrix


@dataclass
class Adaptation:
    """An adaptation holds the ways of adapting that were tried on a sheet, and the chosen one."""

    original: Model
    examples: Split
    gold: LabelMatrix
    before: Probabilities  # as the original gives them
    candidates: dict[str, Candidate]
    chosen: str
    constants: dict[str, LabelMatrix]  # by metric, the best labels that ignore the text
    starts_again: bool  # from the model as it was before an adaptation on some of these texts


def compare(
    model: Model,
    sheet: Split,
    retraining: Retraining,
    any_language: bool = False,
    scored: ScoredTexts | None = None,
) -> Adaptation:
    """Try each way of adapting on folds of the sheet, and choose one.

    `scored` is the model's scoring of the sheet, where the caller has it already.
    """
    if len(sheet.texts) and not any(sheet.texts):
        raise UserError("The sheet has no texts. Give one with `text` beside `labels`.")
    original = before_all_of(model, set(map(hash_of_text, sheet.texts)))
    starts_again = original is not model
    if starts_again or not scored:
        scored = score_all(original, sheet, any_language)
    examples, scores = _usable_examples(original, sheet, scored)
    taxonomy = original.taxonomy
    gold, folds = examples.gold_matrix(taxonomy), _folds(examples, retraining.seed)

    def candidate(choose: Chooser, scores: Probabilities) -> Candidate:
        return Candidate(choose(scores, gold), *cross_fit_decision(choose, scores, gold, folds))

    def gains(new: str, old: str) -> Floats:
        """Return the gain in the mean of the metrics, on each resample of the texts."""
        labels = [candidates[new].labels, candidates[old].labels]
        by_metric = [intervals.resampled(metric, taxonomy, gold, labels) for metric in METRICS]
        draws = np.mean(by_metric, axis=0)
        return draws[:, 0] - draws[:, 1]

    # Calibrating changes only the probabilities that are shown, and refitting the labels too.
    calibrate = partial(recalibrating.calibrated, original.decision)
    refit = partial(recalibrating.refitted, original.decision)
    candidates = {AS_IT_WAS: candidate(calibrate, scores), RECALIBRATED: candidate(refit, scores)}
    best = RECALIBRATED if gains(RECALIBRATED, AS_IT_WAS).mean() >= 0 else AS_IT_WAS
    if retraining.epochs and (reason := _why_not_trained(original)):
        log.info("It is only recalibrated, and not trained on: %s.", reason)
    elif retraining.epochs:
        unseen_scores = _out_of_fold_scores(original, examples, folds, retraining)
        candidates[TRAINED] = candidate(refit, unseen_scores)
        if (gains(TRAINED, best) > 0).mean() >= SURE_ENOUGH:
            best = TRAINED
    before = original.decision.probabilities(scores)
    constants = {metric.name: _constant(metric, taxonomy, gold, folds) for metric in METRICS}
    return Adaptation(original, examples, gold, before, candidates, best, constants, starts_again)


def save(adaptation: Adaptation, folder: Path, summary: str, retraining: Retraining) -> None:
    """Write the adapted model, with hard links for unchanged files. The user's files stay."""
    original, is_trained = adaptation.original, adaptation.chosen == TRAINED
    decision, probabilities, labels = adaptation.candidates[adaptation.chosen]
    hashes = list(map(hash_of_text, adaptation.examples.texts))
    description = original.with_decision(decision).description | {"format": MODEL_FORMAT}
    description[ADAPTED] = {
        "trained": is_trained,
        "before": original.decision.to_dict(),
        "thresholds": decision.shown_thresholds.tolist(),
    }
    with scratch_beside(folder) as scratch:
        if is_trained:
            _keep_original(original, scratch / ORIGINAL)
            log.info("Training on all %s.", pluralize(len(adaptation.examples), "text"))
            system = _train(original, adaptation.examples, retraining, scratch)
            save_weights(system.save, scratch)
            description["files"] = weight_files(scratch)
        else:
            names = model_files(original.folder) - {SKETCH, adapted.CROSS_FITTED}  # written anew
            names = {name for name in names if not name.startswith(f"{ORIGINAL}/")}
            link_files(original.folder, names, scratch)
        if original.seen:
            learnt = original.seen.trained | set(hashes if is_trained else ())
            sketch.write(Seen(learnt, original.seen.validated | set(hashes)), scratch)
        adapted.write(CrossFitted(np.array(hashes), probabilities, labels), scratch)
        write_json(scratch / DESCRIPTION, description)
        write_text(scratch / "README.md", card.of_adapted(original.folder, summary))
        with HeldSignals():
            move_into(folder, scratch, model_files(folder), _in_the_way)


def _keep_original(original: Model, folder: Path) -> None:
    link_files(original.folder, model_files(original.folder), folder)
    write_json(folder / DESCRIPTION, original.description)
    if original.seen:
        remove(folder / SKETCH)  # writing to a link would change the original
        sketch.write(original.seen, folder)


def _in_the_way(path: Path) -> UserError:
    return UserError(f"{path} is no part of the model. Move it away, or give -o a new name.")


def _usable_examples(
    model: Model, sheet: Split, scored: ScoredTexts
) -> tuple[Split, Probabilities]:
    """Return the texts that the model reads and has not learnt from, with their scores."""
    learnt = learnt_hashes(model)
    reasons = [
        "the model has learnt from it" if hash_of_text(text) in learnt else reason
        for text, reason in zip(sheet.texts, scored.skipped, strict=True)
    ]
    for reason in set(filter(None, reasons)):
        log.info("Leaving out %s: %s.", pluralize(reasons.count(reason), "text"), reason)
    rows = [row for row, reason in enumerate(reasons) if not reason]
    if len(rows) < FEWEST_TEXTS:
        raise UserError(
            f"The sheet has {pluralize(len(rows), 'labelled text')} to learn from. Label at least "
            f"{FEWEST_TEXTS}, and better 200."
        )
    ids = [example.id for example in numbered(sheet.texts)]
    texts = [example.text for example in scored.examples]
    examples = replace(sheet, ids=ids, texts=texts, spans=None).take(rows)
    if not any(examples.gold):
        raise UserError(
            "No text of the sheet has a label, so there is nothing to learn. Label more."
        )
    return examples, scored.scores[rows]


def _folds(examples: Split, seed: int) -> Folds:
    fifths = splits.stratify(examples, [1 / FOLDS] * FOLDS, DataConfig(split_seed=seed))
    fold_of = {name: fold for fold, fifth in enumerate(fifths) for name in fifth.ids}
    return np.array([fold_of[name] for name in examples.ids])


def _constant(
    metric: Objective, taxonomy: Taxonomy, gold: LabelMatrix, folds: Folds
) -> LabelMatrix:
    """Give each fold the one set of labels that is best on the other folds."""
    by_fold = [best_constant(metric, taxonomy, gold[folds != fold])[0] for fold in range(FOLDS)]
    return np.array(by_fold)[folds]


def _why_not_trained(model: Model) -> str | None:
    if model.members:
        return "it is an ensemble"
    if not (model.system and model.system.settings.fine_tunes):
        return "it is no fine-tuned transformer" if model.system else "it is an export"
    return "it is a model of images" if model.needs_images else None


def _out_of_fold_scores(
    model: Model, examples: Split, folds: Folds, retraining: Retraining
) -> Probabilities:
    """Score each fold after training on the others. A cache lets a stopped command go on."""
    scores = np.zeros((len(examples), len(model.taxonomy)), np.float32)
    cache = TextCache("adapting", [fingerprint(model), examples.content_hash, *retraining])
    with progress("cross-validating", FOLDS, "fold") as bar:
        for fold in range(FOLDS):
            rows = np.flatnonzero(folds == fold).tolist()
            if (fold_scores := cache.get(str(fold))) is None:
                train = examples.take(np.flatnonzero(folds != fold).tolist())
                system = _train(model, train, retraining, model.folder)
                predictor = Windowed(Styled(system, _style(model)), model.window_size)
                fold_scores = predictor.infer(examples.take(rows)).scores
                cache.put(str(fold), fold_scores)
            scores[rows] = fold_scores
            bar.update()
    return scores


def _train(model: Model, examples: Split, retraining: Retraining, output_dir: Path) -> System:
    """Train a copy of the model on the examples, with its head and under `recipe=small`."""
    assert model.system
    before = model.system.settings
    gentle = Settings.from_dict({"recipe": parts.shipped_part("recipe", "small")}).recipe
    settings = replace(
        before,
        model=replace(before.model, start_from=str(model.folder), keep_head=True),
        recipe=replace(gentle, pooling=before.recipe.pooling, head_lr_factor=1.0),
        loss=parts.shipped_part("loss", "bce"),
        output_dir=str(output_dir),
        **retraining._asdict(),
    )
    system: System = parts.build(settings.system, settings, model.taxonomy)
    styled = replace(examples, texts=list(map(_style(model), examples.texts)))
    session = replace(targets.from_labels(examples, model.taxonomy), last_epoch=retraining.epochs)
    system.fit(styled, styled.take([]), session)
    return system


def _style(model: Model) -> Callable[[str], str]:
    assert model.system
    return style_of(model.system.settings.style, model.description["written_breaks"])
