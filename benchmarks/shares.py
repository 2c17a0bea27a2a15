"""Measure whether the intervals of `analyse` cover the truth, and what `adapt` gains.

python -m benchmarks.shares [coverage] [adapting] [--general MODEL]

It trains two small models first. With `pip install ppi-python`, it also compares with that.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import persuasion
from persuasion.analysis import adapting, design
from persuasion.analysis.collection import Collection
from persuasion.analysis.estimating import CellTotals, Estimator, Sample
from persuasion.analysis.grouping import Grouping
from persuasion.analysis.sampling import random_order
from persuasion.analysis.score_cache import score_all
from persuasion.base.escaping import markdown_table
from persuasion.corpora.splits import pooled
from persuasion.data.examples import Split
from persuasion.inference.model import Model
from persuasion.scoring import shares
from persuasion.scoring.metrics import hierarchical_f1, micro_f1

SAMPLES, LABELLED, RAREST = 1000, 200, 0.02
SIZES = (50, 200, 500)
DESIGNS = ((40, 5, 2), (40, 5, 10), (10, 20, 10), (100, 2, 4))  # outlets, texts of each, and spread
LENGTHS = {"short": 0.5, "middling": 0.85, "long": 1.0}  # the groups, by these quantiles


def trained(*overrides: str) -> Model:
    run = persuasion.run(persuasion.compose(*overrides, "tracking=false"))
    assert run
    return persuasion.load(run.path)


def posts() -> tuple[Model, Split]:
    """Return a model of memes, and the English translations of the code-switched posts."""
    corpus = persuasion.load_corpus(persuasion.compose("data=codeswitched").data)
    every = pooled({"train": corpus.train, **corpus.held_out})
    texts = [post.translation or post.text for post in every]
    english = replace(every, texts=texts, spans=None, translations=None, sources=None)
    return trained("data=semeval2021", "model=minilm", "recipe=small", "evaluate=false"), english


def comments() -> tuple[Model, Split]:
    corpus = persuasion.load_corpus(persuasion.compose("data=goemotions").data)
    model = trained("data=goemotions", "system=tfidf", "limit=8000", "evaluate=false")
    return model, pooled(corpus.held_out)


def coverage(name: str, model: Model, examples: Split) -> Iterator[list[str]]:
    gold, texts = examples.gold_matrix(model.taxonomy), len(examples)
    scores = model.decision.probabilities(score_all(model, examples, True).scores)
    ranks = np.argsort(np.argsort(list(map(len, examples.texts)), kind="stable")) / texts
    codes = np.searchsorted(list(LENGTHS.values()), ranks, "right")
    by = Grouping(("length",), [(length,) for length in LENGTHS], codes)
    collection = Collection(name, "text", texts, [by], [by])
    (cells := CellTotals([by], texts, len(model.taxonomy))).add_scores(0, scores)
    parts = {"all": codes >= 0} | {length: codes == code for code, length in enumerate(LENGTHS)}
    estimates: dict[str, list[Any]] = {part: [] for part in parts}
    for seed in range(SAMPLES):
        rows = random_order(np.zeros(texts, int), seed)[:LABELLED]
        strata = design.out_of_proportion(collection, rows.tolist())
        estimator = Estimator(
            model.taxonomy, cells, Sample(rows.tolist(), gold[rows], scores[rows], strata)
        )
        for part, in_group in parts.items():
            sampled = gold[rows[in_group[rows]]]
            assisted = estimator.shares(in_group[cells.firsts])
            estimates[part].append(
                [assisted, shares.alone(sampled, int(in_group.sum())), _wilson(sampled)]
            )
    for part, in_group in parts.items():
        truth = gold[in_group].mean(axis=0)
        _, low, high = np.moveaxis(np.array(estimates[part])[..., truth >= RAREST], 2, 0)
        truth = truth[truth >= RAREST]
        covered = ((low <= truth + 1e-9) & (high >= truth - 1e-9)).mean(axis=0)[0]
        assisted, alone, wilson = (high - low).mean(axis=0)
        widths = []
        for width in (alone, wilson):
            low, high = (assisted / width).min(), (assisted / width).max()
            widths.append(f"{assisted.sum() / width.sum():.2f} ({low:.2f} to {high:.2f})")
        coverages = f"{covered.min():.1%}", f"{covered.mean():.1%}"
        yield [name, part, f"{in_group.sum():,}", str(len(truth)), *coverages, *widths]
    if find_spec("ppi_py"):
        print(f"{name}: the largest gap to ppi-python is {_from_ppi(gold, scores):.1g}.")


def designs(name: str, model: Model, examples: Split) -> Iterator[list[str]]:
    """Draw the same number of texts from each of some outlets, of which the sizes differ.

    The corpora name no outlets, so those are runs of texts in the order of their length.
    """
    gold, texts = examples.gold_matrix(model.taxonomy), len(examples)
    scores = model.decision.probabilities(score_all(model, examples, True).scores)
    by_length, truth = np.argsort(list(map(len, examples.texts)), kind="stable"), gold.mean(axis=0)
    for outlets, per_outlet, largest in DESIGNS:
        sizes = np.geomspace(1, largest, outlets).cumsum()
        members = np.split(by_length, (sizes[:-1] / sizes[-1] * texts).astype(int))
        codes = np.zeros(texts, int)
        for code, outlet in enumerate(members):
            codes[outlet] = code
        by = Grouping(("outlet",), [(str(code),) for code in range(outlets)], codes)
        (cells := CellTotals([by], texts, len(model.taxonomy))).add_scores(0, scores)
        random, estimates, recognised = np.random.default_rng(0), [], 0
        for _ in range(SAMPLES):
            rows = [
                int(row) for outlet in members for row in random.permutation(outlet)[:per_outlet]
            ]
            strata = design.out_of_proportion(Collection(name, "text", texts, [], [by]), rows)
            recognised += bool(strata)
            ways = (
                Sample(rows, gold[rows], scores[rows], weighting) for weighting in (strata, None)
            )
            estimates.append(
                [
                    Estimator(model.taxonomy, cells, sample).shares(cells.texts > 0)
                    for sample in ways
                ]
            )
        _, low, high = np.moveaxis(np.array(estimates), 2, 0)
        weighted, unweighted = ((low <= truth + 1e-9) & (high >= truth - 1e-9)).mean(axis=0)[
            :, truth >= RAREST
        ]
        figures = recognised / SAMPLES, weighted.min(), weighted.mean(), unweighted.min()
        yield [
            name,
            f"{per_outlet} of each of {outlets}",
            f"{largest}",
            *(f"{figure:.1%}" for figure in figures),
        ]


def _wilson(gold: np.ndarray) -> list[np.ndarray]:
    """Return the usual interval of a sample alone."""
    size, share, z = len(gold), gold.mean(axis=0), 1.96
    reach = z * np.sqrt(share * (1 - share) / size + z**2 / (4 * size**2))
    ends = ((share + z**2 / (2 * size) + side * reach) / (1 + z**2 / size) for side in (-1, 1))
    return [share, *ends]


def _from_ppi(gold: np.ndarray, scores: np.ndarray) -> float:
    """Return the largest gap to ppi-python, where its estimate is a share that the labels allow."""
    from ppi_py import ppi_mean_pointestimate

    gaps, probabilities = [], scores.astype(float)
    for seed in range(20):
        rows, unlabelled = np.split(random_order(np.zeros(len(gold), int), seed), [LABELLED])
        our_shares = shares.estimate(gold[rows], scores[rows], shares.Totals.of(scores)).value
        for label, truth in enumerate(gold[rows].T.astype(float)):
            ppi_share = ppi_mean_pointestimate(
                truth, probabilities[rows, label], probabilities[unlabelled, label]
            ).item()
            gaps += (
                [abs(ppi_share - our_shares[label])] if ppi_share >= truth.sum() / len(gold) else []
            )
    return float(max(gaps))


def gains(name: str, model: Model, examples: Split, draws: int, epochs: int) -> Iterator[list[str]]:
    """Save and open each adapted model, and score it on the texts that its sheet lacks."""
    taxonomy, gold = model.taxonomy, examples.gold_matrix(model.taxonomy)
    before = model.decision(score_all(model, examples, True).scores)
    for size in SIZES:
        scores, trainings = [], 0
        for seed in range(draws):
            rows, unseen = np.split(random_order(np.zeros(len(gold), int), seed), [size])
            retraining = adapting.Retraining(seed, epochs)
            tried = adapting.compare(
                model, examples.take(rows.tolist()), retraining, any_language=True
            )
            with tempfile.TemporaryDirectory(dir=".") as scratch:
                adapting.save(tried, Path(scratch, "model"), "", retraining)
                adapted = persuasion.load(Path(scratch, "model"))
                after = adapted.decision(
                    score_all(adapted, examples.take(unseen.tolist()), True).scores
                )
            trainings += tried.chosen == adapting.TRAINED
            scores.append(
                [
                    [f1(taxonomy, gold[unseen], predicted) for predicted in (before[unseen], after)]
                    for f1 in (micro_f1, hierarchical_f1)
                ]
            )
        row = [
            name,
            str(size),
            f"{trainings} of {draws}" if epochs else f"not tried, {draws} sheets",
        ]
        for old, new in np.transpose(scores, (1, 2, 0)):
            gain = new - old
            row += [
                f"{old.mean():.3f}",
                f"{gain.mean():+.3f} ({gain.min():+.3f} to {gain.max():+.3f})",
            ]
        print(*row, sep=" | ", flush=True)
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["coverage", "adapting"])
    parser.add_argument("--general", metavar="MODEL", help="also recalibrate this one on ArMPro")
    options = parser.parse_args()
    if "coverage" in options.parts:
        corpora = [("posts", *posts()), ("GoEmotions", *comments())]
        rows = [row for corpus in corpora for row in coverage(*corpus)]
        header = ["corpus", "group", "texts", "labels", "least coverage", "mean coverage"]
        print(markdown_table([*header, "width, to the sample's alone", "to Wilson's"], rows))
        header = ["corpus", "design", "largest outlet, to the smallest", "recognised", *header[4:]]
        rows = [row for corpus in corpora for row in designs(*corpus)]
        print(markdown_table([*header, "least, without weights"], rows))
    rows = []
    if "adapting" in options.parts:
        rows += [*gains("posts", *posts(), 20, 0), *gains("posts", *posts(), 3, 4)]
    if options.general:
        armpro = persuasion.load_corpus(persuasion.compose("data=semeval2021-armpro").data)
        arabic = next(split for split in armpro.evaluation.values() if split.language == "ar")
        rows += gains(
            "ArMPro", persuasion.load(options.general), replace(arabic, sources=None), 20, 0
        )
    if rows:
        print(
            markdown_table(
                ["corpus", "labels", "trained on", "micro-F1", "gain", "hF1", "gain"], rows
            )
        )


if __name__ == "__main__":
    main()
