"""An ONNX export, opened as a predictor. It imports neither torch nor transformers."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

from persuasion.base.errors import import_extra
from persuasion.data import styles
from persuasion.data.examples import Split, in_chunks
from persuasion.data.taxonomy import Taxonomy
from persuasion.execution.hardware import cores
from persuasion.execution.turns import pause
from persuasion.formats.saved_model import opening
from persuasion.models.tokenizing import MULTILINGUAL_VOCABULARY, Tokenizing, Tokens
from persuasion.predictors import Predictor
from persuasion.predictors.styled import Styled
from persuasion.scoring.output import Output
from persuasion.scoring.scores import Probabilities
from persuasion.training.encoding import Encoded, OfTokens

GRAPH, TOKENIZER = "model.onnx", "tokenizer.json"
INPUTS, OUTPUTS = ["input_ids", "attention_mask"], ["probabilities", "token_probabilities"]
STYLES = {
    name: {"_target_": f"{styles.__name__}.{name}"}
    for name in ("raw", "spaces", "cleaned", "all_lower")
}
TOKENS_AT_ONCE = 256
BATCHES_A_TURN = 8  # for each thread
SLOW_FUSIONS = ["SkipLayerNormFusion"]  # on a CPU it is slower than its parts


class PlainTokenizer(Tokenizing):
    def __init__(self, path: Path, max_length: int, pad: int) -> None:
        super().__init__(max_length, pad)
        stored = json.loads(path.read_text(encoding="utf-8"))
        if str in (type(stored["model"].get("vocab")), type(stored["model"].get("merges"))):
            raise ValueError(f"{TOKENIZER} names another file")
        # Windows and offsets are in the styled text, so the style's step has been done before.
        stored |= {"normalizer": stored["normalizer"]["normalizers"][1], "padding": None}
        self._tokenizer = tokenizers.Tokenizer.from_str(json.dumps(stored))
        self.multilingual = self._tokenizer.get_vocab_size() >= MULTILINGUAL_VOCABULARY

    def _cut(self, texts: list[str], max_length: int, offsets: bool) -> list[Any]:
        self._tokenizer.enable_truncation(max_length)
        return [one.offsets if offsets else one.ids for one in self._tokenizer.encode_batch(texts)]


def open_onnx(folder: Path, description: dict[str, Any]) -> Predictor:
    style = styles.style_of(STYLES[description["style"]], description["written_breaks"])
    return Styled(Graph(folder, description), style)


class Graph(Predictor):
    def __init__(self, folder: Path, description: dict[str, Any]) -> None:
        self.folder, self.description = folder, description
        self.taxonomy = Taxonomy(description["taxonomy"])
        runtime = import_extra("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # its errors reach us as exceptions
        # Batches side by side are faster than threads within one, but a lone text needs those.
        options.intra_op_num_threads = helping = max(1, cores() // 2)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._batches_at_once = cores() - helping + 1
        with opening(folder, damage=(Exception,)):  # both libraries raise the bare class
            limits = int(description["max_length"]), int(description["pad"])
            self.tokenizer = PlainTokenizer(folder / TOKENIZER, *limits)
            self.session = runtime.InferenceSession(
                folder / GRAPH, options, ["CPUExecutionProvider"], disabled_optimizers=SLOW_FUSIONS
            )

    def infer(self, examples: Split, words: bool = False) -> Output:
        blind, in_windows = examples.without_labels(), self.description["windows"]
        data = Encoded.of(blind, self.taxonomy, self.tokenizer, in_windows, words)
        with opening(self.folder, damage=(Exception,)):
            return data.scored(range(len(data)), self._run)

    def is_cut(self, texts: Sequence[str]) -> list[bool]:
        return [False] * len(texts) if self.description["windows"] else self.tokenizer.is_cut(texts)

    @property
    def multilingual(self) -> bool:
        return bool(self.description.get("multilingual", self.tokenizer.multilingual))

    def _run(self, texts: Sequence[Tokens], of_tokens: OfTokens) -> Probabilities:
        """Only texts of one length go together. Without padding, none can move another's score."""
        scores = np.zeros((len(texts), len(self.taxonomy)), np.float32)
        lengths = list(map(len, texts))
        ordered = sorted(range(len(texts)), key=lengths.__getitem__, reverse=True)
        batches = [
            rows
            for length, group in groupby(ordered, lengths.__getitem__)
            for rows in in_chunks(group, max(1, TOKENS_AT_ONCE // length))
        ]

        def run(rows: Sequence[int]) -> None:
            tokens = np.array([texts[row] for row in rows], np.int64)
            inputs = dict(zip(INPUTS, (tokens, np.ones_like(tokens)), strict=True))
            scores[rows], *more = self.session.run(None, inputs)
            if of_tokens is not None:
                of_tokens.update(zip(rows, more[0], strict=True))

        with ThreadPoolExecutor(self._batches_at_once) as pool:  # a kept one hangs after a fork
            for turn in in_chunks(batches, BATCHES_A_TURN * self._batches_at_once):
                pause()
                list(pool.map(run, turn))
        return scores
