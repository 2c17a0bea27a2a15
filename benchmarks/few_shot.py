"""Compare the default on a few texts for each label with a linear model and with SetFit.

python -m benchmarks.few_shot RESULTS.jsonl [--shots 8 32 128] [--samples 5] [--split test]

All three start from MiniLM. Each result is added to the file, and is not computed again.
A peer's head is tuned for each corpus and size on the corpus's whole validation split, which
the default never sees. SetFit is no dependency of ours: `pip install setfit`.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import filterfalse, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier

import persuasion
from benchmarks.few_shot_corpora import MULTI_LABEL, READERS, Labelled, sample_of, splits_of
from benchmarks.timing import from_nothing, machine
from persuasion.base.escaping import markdown_table
from persuasion.execution import hardware

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SPLITS = ("validation", "test")
STRENGTHS = (0.1, 1, 10, 100)  # a logistic regression's C
THRESHOLDS = (0.4, 0.5, 0.6, 0.7)  # for several labels a text
# Pairs of each kind for each text, by texts a label. The paper's 20 take hours at 128 on a CPU.
SETFIT_PAIRS = {8: 20, 32: 5, 128: 2}
SETFIT_RATE = 1e-4  # on validation it did better than SetFit's own 2e-5
METHODS = ("default", "small", "linear", "SetFit")
# These are imported before a method is timed.
IMPORTS = {"linear": ["sentence_transformers"], "SetFit": ["setfit"]}
OUR_IMPORTS = ["persuasion.estimator.classifier", "persuasion.systems.finetune", "mlflow"]

# A fitted method gives each of its settings' predictions for some texts, [texts, labels].
Fitted = Callable[[list[str]], dict[str, np.ndarray]]


class Job(NamedTuple):
    """A job fits one method to one sample."""

    seed: int
    shots: int
    corpus: str
    method: str


def fit_ours(job: Job, train: Labelled, folder: str) -> Fitted:
    words = [] if job.method == "default" else [f"recipe={job.method}"]
    classifier = persuasion.Classifier("model=minilm", *words, output_dir=folder)
    if job.corpus in MULTI_LABEL:
        classifier.fit(train.texts, train.gold)
        return lambda texts: {"": classifier.predict(texts)}
    classifier.fit(train.texts, train.gold.argmax(axis=1))
    return lambda texts: {"": np.eye(train.gold.shape[1])[classifier.predict(texts)]}


def fit_linear(job: Job, train: Labelled, folder: str) -> Fitted:
    from sentence_transformers import SentenceTransformer

    return with_regressions(SentenceTransformer(MODEL).encode, job, train)


def fit_setfit(job: Job, train: Labelled, folder: str) -> Fitted:
    """Train SetFit's body. Its head is a logistic regression, and is tuned as the linear one is."""
    from setfit import SetFitModel, Trainer, TrainingArguments

    is_multi_label = job.corpus in MULTI_LABEL
    strategy = "one-vs-rest" if is_multi_label else None
    model = SetFitModel.from_pretrained(MODEL, multi_target_strategy=strategy)
    arguments = TrainingArguments(
        output_dir=folder,
        num_iterations=SETFIT_PAIRS[job.shots],
        body_learning_rate=SETFIT_RATE,
        seed=job.seed,
        save_strategy="no",
        report_to="none",
        show_progress_bar=False,
    )
    labels = train.gold if is_multi_label else train.gold.argmax(axis=1)
    in_bf16 = hardware.real_precision("auto") == "bf16"  # as ours is
    with torch.autocast(hardware.device_kind(), torch.bfloat16, in_bf16, cache_enabled=False):
        Trainer(model, arguments).train_embeddings(train.texts, labels.tolist(), args=arguments)
    return with_regressions(model.encode, job, train)


def with_regressions(encode: Callable[[list[str]], Any], job: Job, train: Labelled) -> Fitted:
    """Fit a logistic regression of each strength to the texts' sentence vectors."""
    vectors, is_multi_label = encode(train.texts), job.corpus in MULTI_LABEL
    heads = {}
    for c in STRENGTHS:
        head = LogisticRegression(C=c, class_weight="balanced", max_iter=1000)
        head = OneVsRestClassifier(head) if is_multi_label else head
        heads[c] = head.fit(vectors, train.gold if is_multi_label else train.gold.argmax(axis=1))

    def predict(texts: list[str]) -> dict[str, np.ndarray]:
        vectors, predictions = encode(texts), {}
        for c, head in heads.items():
            scores = head.predict_proba(vectors)
            predictions[f"C={c}"] = likeliest = scores == scores.max(axis=1, keepdims=True)
            for level in THRESHOLDS if is_multi_label else ():
                predictions[f"C={c}, over {level}"] = scores > level
                predictions[f"C={c}, likeliest or over {level}"] = likeliest | (scores > level)
        return predictions

    return predict


def measure(job: Job) -> dict[str, Any]:
    """Return the processor seconds of the fit, and each setting's macro-F1 on each split."""
    fit = {"linear": fit_linear, "SetFit": fit_setfit}.get(job.method, fit_ours)
    train = sample_of(job.corpus, job.shots, job.seed)
    with from_nothing() as folder:
        start = time.process_time()
        predict = fit(job, train, folder)
        result: dict[str, Any] = job._asdict() | {"seconds": time.process_time() - start}
        for split in SPLITS:
            texts, gold = splits_of(job.corpus)[split]
            result[split] = {
                setting: f1_score(gold, predicted, average="macro", zero_division=0)
                for setting, predicted in predict(texts).items()
            }
    return result


def scores_of(results: pd.DataFrame, split: str) -> pd.Series:
    """Return each sample's score under the one setting whose mean on validation is the best."""
    settings = pd.DataFrame(
        (result.seed, setting, score, getattr(result, split)[setting])
        for result in results.itertuples()
        for setting, score in result.validation.items()
    ).set_axis(["seed", "setting", "validation", "score"], axis=1)
    best = settings.groupby("setting")["validation"].mean().idxmax()
    return settings[settings["setting"] == best].set_index("seed")["score"]


def rows(results: pd.DataFrame, split: str) -> Iterator[list[str]]:
    """Yield a row for each corpus and size, on the samples that every method has."""
    for (corpus, shots), cell in results.groupby(["corpus", "shots"]):
        methods = cell.groupby("seed")["method"].transform("nunique")
        cell = cell[methods == cell["method"].nunique()]
        by_name = dict(list(cell.groupby("method")))
        scores = pd.DataFrame({name: scores_of(part, split) for name, part in by_name.items()})
        seconds = {name: part["seconds"].median() for name, part in by_name.items()}
        yield [
            *map(str, (corpus, shots, len(scores))),
            *(f"{scores[name].mean():.3f}" if name in scores else "" for name in METHODS),
            lead_over_peers(scores),
            " / ".join(f"{seconds[name]:.1f}" for name in METHODS if name in seconds),
        ]


def lead_over_peers(scores: pd.DataFrame) -> str:
    """Return the default's mean lead over the better peer, with a 95% interval over the samples."""
    peers = scores.columns.intersection(["linear", "SetFit"])
    if "default" not in scores or peers.empty or len(scores) < 2:
        return ""
    leads = scores["default"] - scores[scores[peers].mean().idxmax()]
    low, high = stats.ttest_1samp(leads, 0).confidence_interval()
    return f"{leads.mean():+.3f} ({low:+.3f} to {high:+.3f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the file of results, which may be new")
    parser.add_argument("--corpora", nargs="+", choices=READERS, default=READERS, help="which")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, help="which")
    sizes = list(SETFIT_PAIRS)
    parser.add_argument("--shots", nargs="+", type=int, choices=sizes, default=sizes, help="sizes")
    parser.add_argument("--samples", type=int, default=5, help="how many of each size")
    parser.add_argument("--split", choices=SPLITS, default=SPLITS[0], help="the one to show")
    options = parser.parse_args()

    lines = options.results.read_text().splitlines() if options.results.exists() else []
    results = {Job(*map(result.get, Job._fields)): result for result in map(json.loads, lines)}
    choices = product(range(options.samples), options.shots, options.corpora, options.methods)
    jobs = [Job(*choice) for choice in choices]
    for job in filterfalse(results.__contains__, jobs):
        for module in IMPORTS.get(job.method, OUR_IMPORTS):
            import_module(module)
        results[job] = measure(job)
        with options.results.open("a") as stream:
            print(json.dumps(results[job]), file=stream)

    header = ["corpus", "texts a label", "samples", *METHODS, "lead", "processor seconds"]
    table = pd.DataFrame(results[job] for job in jobs)
    print(machine(), markdown_table(header, list(rows(table, options.split))), sep="\n\n")


if __name__ == "__main__":
    main()
