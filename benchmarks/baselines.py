"""Score the zero-shot systems on the folds of the 2021 memes, and what calibrating does there.

python -m benchmarks.baselines [--nli N]

The NLI model takes seconds for a text, so it reads only N memes of each fold.
"""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.folds import FOLDS, Trainer, compared
from persuasion.base.escaping import markdown_table
from persuasion.scoring.calibration import Calibration, Calibrator
from persuasion.scoring.metrics import leaves_of

CONSTANT, FAST, NLI = "system=constant", "system=zeroshot-fast", "system=zeroshot"
MINILM = "model=minilm epochs=4 lr=2e-4"


def scores(trainer: Trainer, settings: Sequence[str]) -> Iterator[list[str]]:
    constant = trainer.way(CONSTANT)()
    for setting in settings:
        outcome = trainer.way(setting)()
        yield [setting, str(len(outcome.ids)), *compared(outcome, constant)[:3]]


def calibration(trainer: Trainer, setting: str) -> list[str]:
    """Return a setting's row of the table. Each fold is calibrated by the other two."""
    runs = [trainer.run(f"{setting} fold={fold}") for fold in range(FOLDS)]
    raw, gold = (
        [run.scores("validation").values for run in runs],
        [run.gold("validation")[1] for run in runs],
    )
    taxonomy, calibrated = runs[0].taxonomy, []
    for fold in range(FOLDS):
        other_scores = np.concatenate(raw[:fold] + raw[fold + 1 :])
        calibrator = Calibrator.fit(other_scores, np.concatenate(gold[:fold] + gold[fold + 1 :]))
        calibrated.append(taxonomy.raised(calibrator(raw[fold]).astype(np.float32)))
    leaf_gold = leaves_of(taxonomy, np.concatenate(gold))
    before, after = (
        Calibration.of(leaves_of(taxonomy, np.concatenate(folds)), leaf_gold)
        for folds in (raw, calibrated)
    )
    is_kept = bool(trainer.on_folds(setting).record.calibration)
    figures = (before.error, after.error, before.brier, after.brier)
    return [setting, *(f"{figure:.4f}" for figure in figures), "yes" if is_kept else "no"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nli", type=int, default=50, metavar="N")
    limit, trainer = parser.parse_args().nli, Trainer("data=semeval2021")
    rows = [*scores(trainer, [CONSTANT, FAST, "system=tfidf", MINILM])]
    if limit:
        rows += scores(Trainer("data=semeval2021", f"limit={limit}"), [CONSTANT, FAST, NLI])
    header = [
        "setting",
        "memes",
        "hF1 / micro / macro",
        "hF1 less the constant's",
        "micro-F1 less its",
    ]
    print(markdown_table(header, rows))
    calibrated = [FAST, "system=tfidf", MINILM, f"{MINILM} loss=asymmetric"]
    header = ["setting", "ECE", "calibrated", "Brier score", "calibrated", "kept"]
    print(markdown_table(header, [calibration(trainer, setting) for setting in calibrated]))


if __name__ == "__main__":
    main()
