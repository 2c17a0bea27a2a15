"""Parts as a user's own package would define them, some of which misbehave on request."""

import itertools
import os
import signal
import sys
import time
import weakref
from pathlib import Path

import numpy as np
import torch

from persuasion import Head, System
from persuasion.models.losses import bce

HEADS = weakref.WeakSet()


def watched(targets, fail_on_rank: int = -1, most_texts: int = 10**6):
    """BCE that counts trainings, and can fail, run out of memory, or be sent STOP_WITH midway."""
    rank, calls, loss = int(os.environ.get("RANK", 0)), itertools.count(1), bce(targets)
    with Path("trainings.log").open("a") as log:
        log.write(f"{os.getpid()}\n")

    def terms(logits, gold):
        if (call := next(calls)) == 1 and torch.distributed.is_initialized():
            backend = torch.distributed.group.WORLD._get_backend(logits.device)
            Path("patience.log").write_text(str(backend.options._timeout.days))
        if rank == fail_on_rank and call == 2:
            raise RuntimeError("this loss was told to fail")
        if len(logits) > most_texts:
            raise torch.OutOfMemoryError("too many texts")
        if rank == 0 and call == 5 and (name := os.environ.get("STOP_WITH")):
            # The command is this process, or under `devices=` its parent.
            os.kill(os.getppid() if "RANK" in os.environ else os.getpid(), signal.Signals[name])
            time.sleep(1 if "RANK" in os.environ else 0)
        if call == 5 and Path("hold").exists():
            wait_for_a_signal()
        return loss(logits, gold)

    return terms


def wait_for_a_signal():
    """The file `held` stands for as long as this waits. Only one training does."""
    held = signal.getsignal(signal.SIGUSR2).__self__.held
    Path("hold").rename("held")
    while not held:
        time.sleep(0.05)
    Path("held").unlink()


class ScaledHead(Head):
    def __init__(self, backbone, taxonomy, scale: float = 1.0):
        super().__init__()
        self.output, self.scale = torch.nn.Linear(backbone.width, len(taxonomy)), scale
        HEADS.add(self)

    def forward(self, vectors):
        return self.scale * self.output(vectors)


class Priors(System):
    def fit(self, train, validation, session):
        self.shares = self.taxonomy.encode(train.gold).mean(axis=0).astype("float32")
        return {}

    def score(self, texts):
        return np.tile(self.shares, (len(texts), 1))

    def save(self, folder):
        np.savetxt(folder / "shares.txt", self.shares)

    def load(self, folder):
        self.shares = np.loadtxt(folder / "shares.txt", dtype="float32")


class ById(Priors):
    """Scores by the length of an example's id."""

    def score_examples(self, examples):
        assert all(example.labels is None for example in examples)
        rows = [[len(example.id) / 10] * len(self.taxonomy) for example in examples]
        return np.array(rows, dtype="float32").clip(0, 1)


class Careless(Priors):
    def __init__(self, settings, taxonomy, slip: str):
        super().__init__(settings, taxonomy)
        self.slip = slip

    def fit(self, train, validation, session):
        super().fit(train, validation, session)
        if self.slip == "exit":
            sys.exit()
        if self.slip == "signal":
            signal.raise_signal(signal.SIGTERM)
        return {"share": self.shares[0]} if self.slip == "numpy" else None

    def score(self, texts):
        scores = super().score(texts)
        wrong = {"nan": scores * np.nan, "shape": scores[1:], "list": scores.tolist()}
        return (wrong | {"logits": scores - 1}).get(self.slip, scores)


def f_beta(taxonomy, gold, predicted, beta: float = 1.0):
    total = beta**2 * gold.sum() + predicted.sum()
    return (1 + beta**2) * (gold & predicted).sum() / total if total else 0.0


def careless_metric(taxonomy, gold, predicted):
    return float("nan")


def by_median(taxonomy, scores, gold, shift: float = 0.0):
    return np.median(scores, axis=0).astype(float) + shift
