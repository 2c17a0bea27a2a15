"""What an adapted model has learnt from, and the model that it was before."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from persuasion.data.taxonomy import LabelMatrix
from persuasion.formats import adapted
from persuasion.formats.adapted import ADAPTED, ORIGINAL, CrossFitted
from persuasion.formats.saved_model import read_description
from persuasion.formats.sketch import Seen
from persuasion.inference import opening
from persuasion.inference.model import Model
from persuasion.scoring.decisions import Decision


def adapted_on(model: Model) -> set[int]:
    """Return the hashes of the texts of its latest adaptation."""
    stored = _stored(model)
    return set(stored.texts.tolist()) if stored else set()


def learnt_by(model: Model) -> set[int]:
    """Return the hashes of the texts that it is known to have been trained or adapted on."""
    return adapted_on(model) | (model.seen.trained if model.seen else set())


def known_to(model: Model) -> set[int]:
    """Return the hashes of those texts, and of the ones that it was tuned on."""
    return adapted_on(model).union(*model.seen or ())


def before_any_of(model: Model, hashes: Collection[int]) -> Model:
    """Return the model as it was before it was adapted on any of these texts, if it holds that."""
    while not adapted_on(model).isdisjoint(hashes) and (earlier := _earlier(model)):
        model = earlier
    return model


def before_all_of(model: Model, hashes: Collection[int]) -> Model:
    """Undo only the adaptations that these texts can make again."""
    while (own := adapted_on(model)) and own.issubset(hashes) and (earlier := _earlier(model)):
        model = earlier
    return model


def cross_fitted(model: Model) -> CrossFitted | None:
    """Return what its adaptation says of its own texts, under the thresholds that it has now."""
    if not (stored := _stored(model)):
        return None
    now, saved = model.decision, Decision.from_dict(model.taxonomy, read_description(model.folder))
    then = model.description[ADAPTED].get("thresholds", saved.shown_thresholds)
    if not (moved := ~np.isclose(now.shown_thresholds, then, atol=1e-5)).any():
        return stored
    plain = replace(
        now, thresholds=now.shown_thresholds, calibrator=None, parent_thresholds={}, floor=0.0
    )
    kept = ~moved & np.isin(model.taxonomy.labels, model.taxonomy.leaves) & (not now.single)
    leaves_kept: LabelMatrix = np.where(kept, stored.labels, plain(stored.probabilities))
    return stored._replace(labels=model.taxonomy.close(leaves_kept))


def _stored(model: Model) -> CrossFitted | None:
    return adapted.read(model.folder) if ADAPTED in model.description else None


def _earlier(model: Model) -> Model | None:
    if (facts := model.description[ADAPTED])["trained"]:
        there = (model.folder / ORIGINAL).is_dir()  # an export has none
        return opening.load(model.folder / ORIGINAL, model.is_trusted) if there else None
    earlier = model.with_decision(Decision.from_dict(model.taxonomy, facts["before"]))
    del earlier.description[ADAPTED]
    if model.seen:
        earlier.seen = Seen(model.seen.trained, model.seen.validated - adapted_on(model))
    return earlier
