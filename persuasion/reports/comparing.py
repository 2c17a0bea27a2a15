"""This module compares saved models on corpora that they were not scored on in training."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from persuasion.base.console import pluralize
from persuasion.base.errors import UserError
from persuasion.config.settings import DataConfig, MixedCorpus
from persuasion.corpora import splits
from persuasion.corpora.mixture import read_test
from persuasion.data.examples import Split
from persuasion.data.taxonomy import Taxonomy
from persuasion.formats import sketch
from persuasion.inference.labelling import label_stream
from persuasion.inference.model import Model, Options
from persuasion.scoring import by_corpus
from persuasion.scoring.best_constant import best_constant
from persuasion.scoring.objective import HF1, OBJECTIVES, Objective
from persuasion.scoring.outcomes import Outcome
from persuasion.scoring.output import Output

CONSTANT = "constant"
ON_THE_CONSTANT = (
    "The constant gives all texts of a corpus the one set of labels that is best by each measure."
)

Records = list[dict[str, Any]]


def compare(
    models: Mapping[str, Model], corpora: Sequence[MixedCorpus], any_language: bool
) -> tuple[dict[str, Records], list[str]]:
    """Return each model's records by corpus, and notes for the user.

    Texts that any of the models has trained on count for none.
    """
    if len(taxonomies := {model.taxonomy for model in models.values()}) > 1:
        raise UserError("These models have different labels. Compare them one at a time.")
    taxonomy, notes = taxonomies.pop(), [ON_THE_CONSTANT]
    trained, tuned = set[int](), {}
    for name, model in models.items():
        if not model.seen:
            notes.append(f"{name} has no record of its training texts, which may be among these.")
        trained |= model.seen.trained if model.seen else set()
        tuned[name] = model.seen.validated if model.seen else set()

    tests = []
    for entry in corpora:  # all are read before any is scored
        full_test = read_test(entry, taxonomy, DataConfig())[0]
        unseen_rows = [row for row, key in enumerate(_hashes(full_test)) if key not in trained]
        unseen = full_test.take(unseen_rows)
        if not len(unseen):
            raise UserError(f"{entry.path}: a model has trained on all its texts. Give new ones.")
        if left_out := len(full_test) - len(unseen):
            notes.append(
                f"{entry.path}: left out {pluralize(left_out, 'text')} that a model trained on."
            )
        tests.append(splits.sample(unseen, entry.limit, DataConfig.split_seed))

    records: dict[str, Records] = {name: [] for name in (*models, CONSTANT)}
    not_skipped = dict.fromkeys(models, sum(map(len, tests)))
    for entry, test in zip(corpora, tests, strict=True):
        for name, model in models.items():
            outcome, skipped = _predict(model, test, any_language)
            records[name] += by_corpus.as_records(taxonomy, outcome)
            not_skipped[name] -= skipped
            if not not_skipped[name]:
                raise UserError(f"{name} skipped every text. For foreign ones, add --any-language.")
            if skipped:
                remark = f"skipped {pluralize(skipped, 'text')}, which count as given no label."
                notes.append(f"{entry.path}: {name} {remark}")
            if tuned_on := sum(key in tuned[name] for key in _hashes(test)):
                remark = f"chose its thresholds on {pluralize(tuned_on, 'text')} of these."
                notes.append(f"{entry.path}: {name} {remark}")
        records[CONSTANT] += _constant_records(taxonomy, test)
    return records, notes


def _hashes(split: Split) -> Iterator[int]:
    return map(sketch.hash_of, split.keys)


def _predict(model: Model, test: Split, any_language: bool) -> tuple[Outcome, int]:
    """Label the texts as `predict` would, and count those that were skipped."""
    options = Options(spans=False, any_language=any_language)
    scores, labels, skipped = np.zeros((len(test), len(model.taxonomy)), np.float32), [], 0
    for row, (_, prediction) in enumerate(label_stream(model, iter(test), options)):
        scores[row] = list(prediction.probabilities.values())
        labels.append(prediction.labels)
        skipped += bool(prediction.skipped)
    return Outcome(test, Output(scores), model.taxonomy.encode(labels)), skipped


def _constant_records(taxonomy: Taxonomy, test: Split) -> Records:
    micro = OBJECTIVES["micro_f1"]
    by_hf1, by_micro = (
        by_corpus.as_records(taxonomy, _constant_outcome(objective, taxonomy, test))
        for objective in (HF1, micro)
    )
    return [
        record | {key: other[key] for key in other.keys() & {micro.name}}
        for record, other in zip(by_hf1, by_micro, strict=True)
    ]


def _constant_outcome(objective: Objective, taxonomy: Taxonomy, test: Split) -> Outcome:
    gold = test.gold_matrix(taxonomy)
    best = best_constant(objective, taxonomy, gold)[0] & any(test.gold)
    labels = np.tile(best, (len(test), 1))
    return Outcome(test, Output(labels.astype(np.float32)), labels)
