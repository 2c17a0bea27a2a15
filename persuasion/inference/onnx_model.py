"""An ONNX export, opened as a predictor. It imports neither torch nor transformers."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

from persuasion.data import styles
from persuasion.data.examples import Example, Split, in_chunks, numbered
from persuasion.data.offsets import Alignment
from persuasion.errors import import_extra
from persuasion.hardware import cores
from persuasion.inference.predictor import Predictor, Texts
from persuasion.models.tokenizing import Tokenizing, Tokens
from persuasion.saved_model import opening
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.word_scores import WordScores
from persuasion.training.encoding import Encoded, OfTokens

GRAPH, TOKENIZER = "model.onnx", "tokenizer.json"
INPUTS, OUTPUTS = ["input_ids", "attention_mask"], ["probabilities", "token_probabilities"]
STYLES = {name: getattr(styles, name) for name in ("raw", "spaces", "cleaned", "all_lower")}
TOKENS_AT_ONCE = 256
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

    def _cut(self, texts: list[str], max_length: int, offsets: bool) -> list[Any]:
        self._tokenizer.enable_truncation(max_length)
        return [one.offsets if offsets else one.ids for one in self._tokenizer.encode_batch(texts)]


class OnnxModel(Predictor):
    def __init__(self, folder: Path, description: dict[str, Any]) -> None:
        super().__init__(folder, description)
        runtime = import_extra("onnxruntime", "onnx")
        self.style = STYLES[description["style"]]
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

    def score(self, texts: Texts) -> Probabilities:
        return self._scored(numbered(texts), located=False)[0]

    def score_words(self, examples: Sequence[Example]) -> tuple[Probabilities, list[WordScores]]:
        scores, found = self._scored(examples, located=True)
        return scores, [
            words._replace(offsets=Alignment(self.style, one.text).original(words.offsets))
            for one, words in zip(examples, found, strict=True)
        ]

    def count_cut(self, texts: Sequence[str]) -> int:
        in_windows = self.description["windows"]
        return 0 if in_windows else self.tokenizer.count_cut(list(map(self.style, texts)))

    def _scored(
        self, examples: Sequence[Example], located: bool
    ) -> tuple[Probabilities, list[WordScores]]:
        styled = Split.of(numbered(self.style(one.text) for one in examples))
        in_windows = self.description["windows"]
        data = Encoded.of(styled, self.taxonomy, self.tokenizer, in_windows, located)
        with opening(self.folder, damage=(Exception,)):
            return data.scored(range(len(data)), self._run)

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
            list(pool.map(run, batches))
        return scores
