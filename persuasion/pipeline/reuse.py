"""This module lets a planned run take its scores or its weights from a finished one."""

from collections.abc import Mapping
from typing import Any

from persuasion.base.console import log
from persuasion.base.files import link_tree
from persuasion.formats.result import Header, HeldOut
from persuasion.formats.saved_model import WEIGHTS
from persuasion.pipeline.freeing import free_memory
from persuasion.pipeline.run_data import PreparedSplit
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.runs.folder import Run
from persuasion.scoring.output import Output

Splits = Mapping[str, HeldOut]


def run_to_reuse(plan: TrainingPlan, splits: Splits | None, needs_weights: bool) -> Run | None:
    """Return a finished run of the same training that has all that this one needs.

    Without `splits`, as before their translation, only a run with weights is sure to do.
    """
    for run in sorted(plan.runs_of_same_training(), key=lambda run: not run.has_weights):
        if run.has_weights or (not needs_weights and covers(plan, run.record.splits, splits)):
            return run
    return None


def take_over(
    plan: TrainingPlan, donor: Run, held_out: Mapping[str, PreparedSplit], header: Header
) -> tuple[dict[str, Output], dict[str, Any]]:
    """Return each split's output and the facts of the training, and link the donor's weights.

    A split that the donor has not scored is scored with the donor's weights.
    """
    log.info("Same training as %s: taking it from there.", donor.name)
    result = donor.record
    donor_splits = {key: name for name, key in _input_keys(plan, result.splits).items()}
    keys = _input_keys(plan, header.splits)
    outputs, unscored = {}, {}
    for name, split in held_out.items():
        if donor_split := donor_splits.get(keys[name]):
            outputs[name] = donor.output(donor_split)
            if unanswered := result.splits[donor_split].unanswered:
                header.splits[name].unanswered = unanswered
        else:
            unscored[name] = split
    if unscored:
        system = plan.new_system()
        system.load(donor.model / WEIGHTS)
        outputs |= {name: plan.data.score(system, split) for name, split in unscored.items()}
        del system
        free_memory()
    if donor.has_weights and plan.settings.keep != "none":
        link_tree(donor.model / WEIGHTS, plan.run.staging / "model" / WEIGHTS)
    facts = {"history": result.history, "training": result.training}
    return outputs, facts | {"reused_from": result.reused_from or donor.name}


def covers(plan: TrainingPlan, scored: Splits | None, wanted: Splits | None) -> bool:
    """Return whether the scores of the first splits hold those of the second."""
    if scored is None or wanted is None:
        return False
    return set(_input_keys(plan, wanted).values()) <= set(_input_keys(plan, scored).values())


def _input_keys(plan: TrainingPlan, splits: Splits) -> dict[str, str]:
    """Return a key for each split, which is equal for those that one training scores alike."""
    needs_same_texts = plan.data.predicts_spans  # offsets point into them
    return {name: split.inputs + split.hash * needs_same_texts for name, split in splits.items()}
