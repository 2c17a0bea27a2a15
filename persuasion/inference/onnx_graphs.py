"""This module runs ONNX graphs on tokenised texts."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from persuasion.data.examples import in_chunks
from persuasion.execution.hardware import cores
from persuasion.execution.turns import pause
from persuasion.models.base_tokenizer import Tokens
from persuasion.training.recent_states import StatesInMemory

INPUTS, OUTPUTS = ["input_ids", "attention_mask"], ["probabilities", "token_probabilities"]
STATES = "frozen_states"  # what a frozen graph gives, and the graphs above it take
TOKENS_AT_ONCE = 256
BATCHES_A_TURN = 8  # for each thread
SLOW_FUSIONS = ["SkipLayerNormFusion"]  # on a CPU it is slower than its parts

Feed = dict[str, np.ndarray]


def feed(texts: Sequence[Tokens], states: Sequence[np.ndarray] = ()) -> Feed:
    """Return a graph's inputs for texts of one length."""
    tokens = np.array(texts, np.int64)
    inputs = dict(zip(INPUTS, (tokens, np.ones_like(tokens)), strict=True))
    return inputs | ({STATES: np.stack(states)} if states else {})


def frozen_file(shared: Path, name: str) -> Path:
    """Return the path of an ensemble's frozen graph, refusing a name that leads elsewhere."""
    if not re.fullmatch(r"[\w-]+", name):
        raise ValueError(f"its frozen layers are named {name!r:.40}")
    return shared / f"{name}.onnx"


class Graph:
    """A graph is one ONNX file, opened to run on the CPU."""

    def __init__(self, path: Path) -> None:
        import onnxruntime as runtime

        options = runtime.SessionOptions()
        options.log_severity_level = 4  # its errors reach us as exceptions
        # Batches side by side are faster than threads within one, but a lone text needs those.
        options.intra_op_num_threads = threads = max(1, cores() // 2)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._batches_at_once = cores() - threads + 1
        self.session = runtime.InferenceSession(
            path, options, ["CPUExecutionProvider"], disabled_optimizers=SLOW_FUSIONS
        )

    def run(self, texts: Sequence[Tokens], states: Sequence[np.ndarray] = ()) -> list[Any]:
        """Return each text's outputs.

        Only texts of one length go together, so that none can move another's scores.
        """
        lengths, by_row = list(map(len, texts)), dict[int, Any]()
        ordered = sorted(range(len(texts)), key=lengths.__getitem__, reverse=True)
        batches = [
            rows
            for length, group in groupby(ordered, lengths.__getitem__)
            for rows in in_chunks(group, max(1, TOKENS_AT_ONCE // length))
        ]

        def run(rows: Sequence[int]) -> None:
            inputs = feed([texts[row] for row in rows], [states[row] for row in rows if states])
            outputs = zip(*self.session.run(None, inputs), strict=True)
            by_row.update(zip(rows, outputs, strict=True))

        with ThreadPoolExecutor(self._batches_at_once) as pool:  # a kept one hangs after a fork
            for turn in in_chunks(batches, BATCHES_A_TURN * self._batches_at_once):
                pause()
                list(pool.map(run, turn))
        return [by_row[row] for row in range(len(texts))]


class FrozenGraph:
    """A frozen graph holds the layers that an ensemble's members share, and runs once a text."""

    def __init__(self, path: Path) -> None:
        self.graph, self._recent = Graph(path), StatesInMemory[np.ndarray]()

    def states(self, texts: Sequence[Tokens]) -> list[np.ndarray]:
        return self._recent.fill(texts, lambda new: [states for (states,) in self.graph.run(new)])
