"""This module tells what an adapted model has learnt from, and which model it was before."""

from collections.abc import Collection

import numpy as np

from persuasion.formats import adapted
from persuasion.formats.adapted import ADAPTED, ORIGINAL, CrossFitted
from persuasion.formats.saved_model import read_description
from persuasion.formats.sketch import Seen
from persuasion.inference import opening
from persuasion.inference.model import Model
from persuasion.scoring.decisions import Decision


def _adapted_hashes(model: Model) -> set[int]:
    """Return the hashes of the texts of its latest adaptation."""
    stored = _stored(model)
    return set(stored.texts.tolist()) if stored else set()


def learnt_hashes(model: Model) -> set[int]:
    """Return the hashes of the texts that a model is known to be trained or adapted on."""
    return _adapted_hashes(model) | (model.seen.trained if model.seen else set())


def seen_hashes(model: Model) -> set[int]:
    """Return the hashes of the texts that a model was trained, adapted or tuned on."""
    return _adapted_hashes(model).union(*model.seen or ())


def before_any_of(model: Model, hashes: Collection[int]) -> Model:
    """Return the model as it was before it was adapted on any of these texts, if it holds that."""
    while not _adapted_hashes(model).isdisjoint(hashes) and (earlier := _earlier(model)):
        model = earlier
    return model


def before_all_of(model: Model, hashes: Collection[int]) -> Model:
    """Return the model without those adaptations that these texts can make again."""
    while (texts := _adapted_hashes(model)) and texts.issubset(hashes):
        if not (earlier := _earlier(model)):
            break
        model = earlier
    return model


def cross_fitted_predictions(model: Model) -> CrossFitted | None:
    """Return an adapted model's predictions of its own texts, under its present thresholds."""
    if not (stored := _stored(model)):
        return None
    decision, taxonomy = model.decision, model.taxonomy
    saved = Decision.from_dict(taxonomy, read_description(model.folder))
    adapted_thresholds = model.description[ADAPTED].get("thresholds", saved.shown_thresholds)
    moved = ~np.isclose(decision.shown_thresholds, adapted_thresholds, atol=1e-5)
    if not moved.any():
        return stored
    on_probabilities = Decision(taxonomy, decision.shown_thresholds, single=decision.single)
    is_unchanged = ~moved & np.isin(taxonomy.labels, taxonomy.leaves) & (not decision.single)
    labels = np.where(is_unchanged, stored.labels, on_probabilities(stored.probabilities))
    return stored._replace(labels=taxonomy.close(labels))


def _stored(model: Model) -> CrossFitted | None:
    return adapted.read(model.folder) if ADAPTED in model.description else None


def _earlier(model: Model) -> Model | None:
    if (facts := model.description[ADAPTED])["trained"]:
        has_original = (model.folder / ORIGINAL).is_dir()  # an export has none
        return opening.load(model.folder / ORIGINAL, model.is_trusted) if has_original else None
    earlier = model.with_decision(Decision.from_dict(model.taxonomy, facts["before"]))
    del earlier.description[ADAPTED]
    if model.seen:
        earlier.seen = Seen(model.seen.trained, model.seen.validated - _adapted_hashes(model))
    return earlier
