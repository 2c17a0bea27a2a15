"""Making a model a user's own, from a few of their texts that they have labelled."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from persuasion.analysis.kept_scores import all_scored, fingerprint
from persuasion.base.cache import TextCache
from persuasion.base.console import counted, log, progress
from persuasion.base.errors import UserError
from persuasion.base.files import atomic, link_tree, remove, write_json, write_text
from persuasion.config import parts
from persuasion.config.settings import DataConfig, RecipeConfig, Settings
from persuasion.corpora import splits
from persuasion.data.examples import Split, numbered
from persuasion.data.styles import style_of
from persuasion.data.taxonomy import LabelMatrix
from persuasion.formats import adapted, sketch
from persuasion.formats.adapted import ADAPTED, ORIGINAL, CrossFitted
from persuasion.formats.saved_model import DESCRIPTION, MODEL_FORMAT, SKETCH, WEIGHTS
from persuasion.formats.sketch import Seen, hash_of_text
from persuasion.inference import loading
from persuasion.inference.model import Model
from persuasion.pipeline import targets
from persuasion.predictors.styled import Styled
from persuasion.predictors.windowed import Windowed
from persuasion.runs import card
from persuasion.scoring import intervals, recalibrating
from persuasion.scoring.decisions import Decision
from persuasion.scoring.objective import HF1, OBJECTIVES
from persuasion.scoring.scores import Probabilities
from persuasion.systems.base import System

FOLDS, FEWEST_TEXTS = 5, 20
SURE_ENOUGH = 0.8  # the share of resamples in which training must gain
METRICS = (OBJECTIVES["micro_f1"], HF1)
AS_IT_WAS, RECALIBRATED, TRAINED = "as it was", "recalibrated", "trained on"
Fit = Callable[[Decision, Probabilities, LabelMatrix], Decision]


class Training(NamedTuple):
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


def known_to(model: Model) -> set[int]:
    """The hashes of all the texts that it is known to have learnt from."""
    stored = adapted.read(model.folder) if ADAPTED in model.description else None
    return set[int]().union(*model.seen or (), stored.texts.tolist() if stored else ())


def before_adapting(model: Model, hashes: Iterable[int]) -> Model:
    """The model as it was before it was adapted on any of these texts, if it still holds that."""
    stored, facts = adapted.read(model.folder), model.description.get(ADAPTED)
    if not (stored and facts and np.isin(list(hashes := list(hashes)), stored.texts).any()):
        return model
    if facts["trained"]:
        there = (model.folder / ORIGINAL).is_dir()  # an export has none
        return (
            before_adapting(loading.load(model.folder / ORIGINAL, model.is_trusted), hashes)
            if there
            else model
        )
    earlier = model.with_decision(Decision.from_dict(model.taxonomy, facts["before"]))
    del earlier.description[ADAPTED]
    if model.seen:
        earlier.seen = Seen(model.seen.trained, model.seen.validated - set(stored.texts.tolist()))
    return earlier


def compare(model: Model, sheet: Split, how: Training, any_language: bool = False) -> Adaptation:
    """Try each way of adapting on folds of the sheet, and choose one."""
    if len(sheet.texts) and not any(sheet.texts):
        raise UserError("The sheet has no texts. Give one with `text` beside `labels`.")
    model = before_adapting(model, map(hash_of_text, sheet.texts))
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
    return Adaptation(model, examples, gold, model.decision.probabilities(scores), found, chosen)


def save(found: Adaptation, folder: Path, summary: str, how: Training) -> None:
    """A saved model. Files that do not change are hard links to the original's."""
    original, chosen, trained = (
        found.original,
        found.candidates[found.chosen],
        found.chosen == TRAINED,
    )
    hashes = list(map(hash_of_text, found.examples.texts))
    description = original.with_decision(chosen.decision).description | {"format": MODEL_FORMAT}
    description[ADAPTED] = {"trained": trained, "before": original.decision.to_dict()}
    with atomic(folder) as scratch:
        if trained:
            link_tree(original.folder, scratch / ORIGINAL)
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
            link_tree(original.folder, scratch)
        for name in (SKETCH, adapted.CROSS_FITTED):  # writing to a link would change the original
            remove(scratch / name)
        if before := original.seen:
            learnt = before.trained | set(hashes if trained else ())
            sketch.write(Seen(learnt, before.validated | set(hashes)), scratch)
        adapted.write(CrossFitted(np.array(hashes), chosen.probabilities, chosen.labels), scratch)
        write_json(scratch / DESCRIPTION, description)
        write_text(scratch / "README.md", card.of_adapted(original.folder, summary))
        remove(folder)


def _usable(model: Model, sheet: Split, any_language: bool) -> tuple[Split, Probabilities]:
    found, learnt = all_scored(model, sheet, any_language), model.seen.trained if model.seen else ()
    why_not = [
        "the model was trained on it" if hash_of_text(one.text) in learnt else why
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
    model: Model, examples: Split, folds: np.ndarray, how: Training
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


def _trained(model: Model, examples: Split, how: Training, output_dir: Path) -> System:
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
