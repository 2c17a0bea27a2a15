"""A search's trials as rows of text, for the terminal and for reports."""

from collections.abc import Sequence

from persuasion.studies.study import Study, Trial


def trial_rows(study: Study, trials: Sequence[Trial]) -> tuple[list[str], list[list[str]]]:
    best = study.best()
    rows = [
        [
            str(trial.number),
            *trial.overrides.values(),
            "-" if trial.score is None else f"{trial.score:.3f}",
            str(trial.epochs),
            "best" if best and trial.number == best.number else trial.state,
        ]
        for trial in trials
    ]
    return ["trial", *study.space, "validation hF1", "epochs", "state"], rows
