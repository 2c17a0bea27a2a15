"""Making a model a user's own, from a few of their texts that they have labelled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from persuasion.analysis.lineage import before_all_of, learnt_by
from persuasion.analysis.score_cache import all_scored, fingerprint
from persuasion.base.cache import TextCache
from persuasion.base.console import counted, log, progress
from persuasion.base.errors import UserError
from persuasion.base.files import link_files, remove, scratch_beside, write_json, write_text
from persuasion.base.outputs import move_into
from persuasion.config import parts
from persuasion.config.settings import DataConfig, RecipeConfig, Settings
from persuasion.corpora import splits
from persuasion.data.examples import Split, numbered
from persuasion.data.styles import style_of
from persuasion.data.taxonomy import LabelMatrix, Taxonomy
from persuasion.execution.signals import HeldSignals
from persuasion.formats import adapted, sketch
from persuasion.formats.adapted import ADAPTED, ORIGINAL, CrossFitted
from persuasion.formats.file_index import model_files
from persuasion.formats.saved_model import DESCRIPTION, MODEL_FORMAT, SKETCH, WEIGHTS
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
from persuasion.scoring.scores import Probabilities
from persuasion.systems.base import System

FOLDS, FEWEST_TEXTS = 5, 20
SURE_ENOUGH = 0.8  # the share of resamples in which training must gain
METRICS = (OBJECTIVES["micro_f1"], HF1)
AS_IT_WAS, RECALIBRATED, TRAINED = "as it was", "recalibrated", "trained on"
Fit = Callable[[Decision, Probabilities, LabelMatrix], Decision]


class Retraining(NamedTuple):
    seed: int = 0  # of the folds too
    epochs: int = 4  # with 0, it is only recalibrated
    lr: float | None = None  # by default that of `recipe=small` for the model


class Candidate(NamedTuple):
    """Its probabilities and labels are cross-fitted: no text's own label had a say in them."""

    decision: Decision
    probabilities: Probabilities
    labels: LabelMatrix


@dataclass
class Adaptation:
    original: Model
    examples: Split
    gold: LabelMatrix
    before: Probabilities
    candidates: dict[str, Candidate]
    chosen: str
    constants: dict[str, LabelMatrix]  # by metric, the best labels that ignore the text
    starts_again: bool  # from the model as it was before an adaptation on some of these texts


def compare(model: Model, sheet: Split, how: Retraining, any_language: bool = False) -> Adaptation:
    """Try each way of adapting on folds of the sheet, and choose one."""
    if len(sheet.texts) and not any(sheet.texts):
        raise UserError("The sheet has no texts. Give one with `text` beside `labels`.")
    given, model = model, before_all_of(model, set(map(hash_of_text, sheet.texts)))
    examples, scores = _usable(model, sheet, any_language)
    gold, folds = examples.gold_matrix(model.taxonomy), _folds(examples, how.seed)
    if (trains := bool(how.epochs)) and (why := _why_not_trained(model)):
        log.info("It is only recalibrated, and not trained on: %s.", why)
        trains = False
    found = {
        AS_IT_WAS: _cross_fitted(recalibrating.calibrated, model.decision, scores, gold, folds),
        RECALIBRATED: _cross_fitted(recalibrating.refitted, model.decision, scores, gold, folds),
    }
    chosen = (
        RECALIBRATED
        if _gain(model, gold, found[RECALIBRATED], found[AS_IT_WAS]).mean() >= 0
        else AS_IT_WAS
    )
    if trains:
        unseen = _scores_of_folds(model, examples, folds, how)
        found[TRAINED] = _cross_fitted(recalibrating.refitted, model.decision, unseen, gold, folds)
        if (_gain(model, gold, found[TRAINED], found[chosen]) > 0).mean() >= SURE_ENOUGH:
            chosen = TRAINED
    before = model.decision.probabilities(scores)
    constants = {one.name: _constant(one, model.taxonomy, gold, folds) for one in METRICS}
    return Adaptation(model, examples, gold, before, found, chosen, constants, model is not given)


def save(found: Adaptation, folder: Path, summary: str, how: Retraining) -> None:
    """Write a saved model, whose unchanged files are hard links. Others in the folder stay."""
    original, chosen, trained = (
        found.original,
        found.candidates[found.chosen],
        found.chosen == TRAINED,
    )
    hashes = list(map(hash_of_text, found.examples.texts))
    description = original.with_decision(chosen.decision).description | {"format": MODEL_FORMAT}
    description[ADAPTED] = {
        "trained": trained,
        "before": original.decision.to_dict(),
        "thresholds": chosen.decision.shown_thresholds.tolist(),
    }
    own = model_files(original.folder)
    with scratch_beside(folder) as scratch:
        if trained:
            link_files(original.folder, own, scratch / ORIGINAL)
            write_json(scratch / ORIGINAL / DESCRIPTION, original.description)
            if original.seen:
                remove(scratch / ORIGINAL / SKETCH)
                sketch.write(original.seen, scratch / ORIGINAL)
            log.info("Training on all %s.", counted(len(found.examples), "text"))
            (scratch / WEIGHTS).mkdir()
            _trained(original, found.examples, how, scratch).save(scratch / WEIGHTS)
            files = (path for path in (scratch / WEIGHTS).rglob("*") if path.is_file())
            names = (path.relative_to(scratch / WEIGHTS).as_posix() for path in files)
            description["files"] = sorted(name for name in names if not name.endswith(".md"))
            for path in (scratch / WEIGHTS).rglob(
                "*.safetensors"
            ):  # the library makes them private
                path.chmod(scratch.stat().st_mode & 0o666)
        else:
            link_files(
                original.folder,
                (name for name in own if not name.startswith(f"{ORIGINAL}/")),
                scratch,
            )
        for name in (SKETCH, adapted.CROSS_FITTED):  # writing to a link would change the original
            remove(scratch / name)
        if before := original.seen:
            learnt = before.trained | set(hashes if trained else ())
            sketch.write(Seen(learnt, before.validated | set(hashes)), scratch)
        adapted.write(CrossFitted(np.array(hashes), chosen.probabilities, chosen.labels), scratch)
        write_json(scratch / DESCRIPTION, description)
        write_text(scratch / "README.md", card.of_adapted(original.folder, summary))
        with HeldSignals():
            move_into(folder, scratch, model_files(folder), _in_the_way)


def _in_the_way(path: Path) -> UserError:
    return UserError(f"{path} is no part of the model. Move it away, or give -o a new name.")


def _usable(model: Model, sheet: Split, any_language: bool) -> tuple[Split, Probabilities]:
    found, learnt = all_scored(model, sheet, any_language), learnt_by(model)
    why_not = [
        "the model has learnt from it" if hash_of_text(one.text) in learnt else why
        for one, why in zip(sheet, found.skipped, strict=True)
    ]
    for why in set(filter(None, why_not)):
        log.info("Leaving out %s: %s.", counted(why_not.count(why), "text"), why)
    if len(rows := [row for row, why in enumerate(why_not) if not why]) < FEWEST_TEXTS:
        raise UserError(
            f"The sheet has {counted(len(rows), 'labelled text')} to learn from. Label at least "
            f"{FEWEST_TEXTS}, and better 200."
        )
    texts, ids = [one.text for one in found.examples], [one.id for one in numbered(sheet.texts)]
    examples = replace(sheet, ids=ids, texts=texts, spans=None).take(rows)
    if not any(examples.gold):
        raise UserError(
            "No text of the sheet has a label, so there is nothing to learn. Label more."
        )
    return examples, found.scores[rows]


def _folds(examples: Split, seed: int) -> np.ndarray:
    cut = splits.stratify(examples, [1 / FOLDS] * FOLDS, DataConfig(split_seed=seed))
    fold_of = {name: fold for fold, part in enumerate(cut) for name in part.ids}
    return np.array([fold_of[name] for name in examples.ids])


def _cross_fitted(
    fit: Fit, decision: Decision, scores: Probabilities, gold: LabelMatrix, folds: np.ndarray
) -> Candidate:
    probabilities, labels = np.zeros_like(scores), np.zeros(gold.shape, bool)
    for own in (folds == fold for fold in range(FOLDS)):
        fitted = fit(decision, scores[~own], gold[~own])
        probabilities[own], labels[own] = fitted.probabilities(scores[own]), fitted(scores[own])
    return Candidate(fit(decision, scores, gold), probabilities, labels)


def _constant(
    metric: Objective, taxonomy: Taxonomy, gold: LabelMatrix, folds: np.ndarray
) -> LabelMatrix:
    each = [best_constant(metric, taxonomy, gold[folds != fold])[0] for fold in range(FOLDS)]
    return np.array(each)[folds]


def _gain(model: Model, gold: LabelMatrix, new: Candidate, old: Candidate) -> np.ndarray:
    """In the mean of the metrics, on each resample of the texts."""
    both = [new.labels, old.labels]
    draws = np.mean([intervals.resampled(one, model.taxonomy, gold, both) for one in METRICS], 0)
    return draws[:, 0] - draws[:, 1]


def _why_not_trained(model: Model) -> str | None:
    if model.members:
        return "it is an ensemble"
    if not (model.system and model.system.settings.fine_tunes):
        return "it is no fine-tuned transformer" if model.system else "it is an export"
    return "it is a model of images" if model.needs_images else None


def _scores_of_folds(
    model: Model, examples: Split, folds: np.ndarray, how: Retraining
) -> Probabilities:
    """Each fold's are kept, so that a stopped command goes on."""
    scores = np.zeros((len(examples), len(model.taxonomy)), np.float32)
    known = TextCache("adapting", [fingerprint(model), examples.content_hash, *how])
    with progress("cross-validating", FOLDS, "fold") as bar:
        for fold in range(FOLDS):
            own, others = (np.flatnonzero(one).tolist() for one in (folds == fold, folds != fold))
            if (found := known.get(str(fold))) is None:
                system = _trained(model, examples.take(others), how, model.folder)
                reader = Windowed(Styled(system, _style(model)), model.window_size)
                known.put(str(fold), found := reader.infer(examples.take(own)).scores)
            scores[own] = found
            bar.update()
    return scores


def _trained(model: Model, examples: Split, how: Retraining, output_dir: Path) -> System:
    assert model.system
    own = model.system.settings
    gentle = Settings.from_dict({"recipe": parts.shipped("recipe", "small")}).recipe
    recipe: RecipeConfig = replace(gentle, pooling=own.recipe.pooling, head_lr_factor=1.0)
    start: dict[str, Any] = {"start_from": str(model.folder), "keep_head": True}
    settings = replace(
        own,
        model=replace(own.model, **start),
        recipe=recipe,
        loss=parts.shipped("loss", "bce"),
        epochs=how.epochs,
        lr=how.lr,
        seed=how.seed,
        output_dir=str(output_dir),
    )
    system: System = parts.build(settings.system, settings, model.taxonomy)
    styled = replace(examples, texts=list(map(_style(model), examples.texts)))
    session = replace(targets.of_labels(examples, model.taxonomy), last_epoch=how.epochs)
    system.fit(styled, styled.take([]), session)
    return system


def _style(model: Model) -> Callable[[str], str]:
    assert model.system
    return style_of(model.system.settings.style, model.description["written_breaks"])
