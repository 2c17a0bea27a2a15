"""Whether a planned run can take its scores or its weights from a finished one."""

from collections.abc import Mapping

from persuasion.formats.result import HeldOut
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.runs.folder import Run

Splits = Mapping[str, HeldOut]


def run_to_reuse(plan: TrainingPlan, splits: Splits | None, needs_weights: bool) -> Run | None:
    """Return a finished run of the same training that has all that this one needs.

    Without `splits`, as before their translation, only a run with weights is sure to do.
    """
    for run in sorted(plan.same_training(), key=lambda run: not run.has_weights):
        if run.has_weights or (not needs_weights and covers(plan, run.record.splits, splits)):
            return run
    return None


def covers(plan: TrainingPlan, scored: Splits | None, wanted: Splits | None) -> bool:
    """Return whether the scores of the first splits hold those of the second."""
    if scored is None or wanted is None:
        return False
    return set(inputs_of(plan, wanted).values()) <= set(inputs_of(plan, scored).values())


def inputs_of(plan: TrainingPlan, splits: Splits) -> dict[str, str]:
    """Return a key for each split, which is equal for those that one training scores alike."""
    needs_same_texts = plan.predicts_spans  # offsets point into them
    return {name: split.inputs + split.hash * needs_same_texts for name, split in splits.items()}
