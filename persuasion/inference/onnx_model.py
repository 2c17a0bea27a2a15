"""This module opens an ONNX export as a predictor, without importing torch or transformers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

from persuasion.base.errors import UserError, import_extra
from persuasion.data import styles
from persuasion.data.examples import Split
from persuasion.data.taxonomy import Taxonomy
from persuasion.formats.saved_model import opening
from persuasion.inference.onnx_graphs import FrozenGraph, Graph, frozen_file
from persuasion.models.base_tokenizer import MULTILINGUAL_VOCABULARY, BaseTokenizer, Tokens
from persuasion.predictors import Predictor
from persuasion.predictors.styled import Styled
from persuasion.scoring.output import Output
from persuasion.scoring.scores import Probabilities
from persuasion.training.encoding import EncodedSplit, TokenScores

GRAPH, TOKENIZER = "model.onnx", "tokenizer.json"
STYLES = {
    name: {"_target_": f"{styles.__name__}.{name}"}
    for name in ("raw", "spaces", "cleaned", "all_lower")
}


class PlainTokenizer(BaseTokenizer):
    """This tokenizer reads an export's `tokenizer.json` with the `tokenizers` library alone."""

    def __init__(self, path: Path, max_length: int, pad: int) -> None:
        super().__init__(max_length, pad)
        self._tokenizer = tokenizers.Tokenizer.from_file(str(path))
        self._tokenizer.no_padding()
        # Windows and offsets are in the styled text, so the style's step has been done before.
        self._tokenizer.normalizer = self._tokenizer.normalizer[1]
        self.multilingual = self._tokenizer.get_vocab_size() >= MULTILINGUAL_VOCABULARY

    def _cut(self, texts: list[str], max_length: int, offsets: bool) -> list[Any]:
        self._tokenizer.enable_truncation(max_length)
        encodings = self._tokenizer.encode_batch(texts)
        return [encoding.offsets if offsets else encoding.ids for encoding in encodings]


def open_onnx(
    folder: Path,
    description: dict[str, Any],
    shared: Path | None,
    frozen_graphs: dict[Path, FrozenGraph],
) -> Predictor:
    """Return the predictor of an ONNX export.

    `shared` is where its ensemble keeps the frozen layers. `frozen_graphs` has those that other
    members have opened, and gains this one's.
    """
    import_extra("onnxruntime", "onnx")
    frozen = None
    if name := description.get("frozen"):
        if not shared:
            raise UserError(f"{folder} needs its ensemble's frozen layers. Give the ensemble.")
        with opening(shared.parent, damage=(Exception,)):
            path = frozen_file(shared, name)
            frozen = frozen_graphs.get(path) or frozen_graphs.setdefault(path, FrozenGraph(path))
    style = styles.style_of(STYLES[description["style"]], description["written_breaks"])
    return Styled(Exported(folder, description, frozen), style)


class Exported(Predictor):
    """This predictor scores styled texts with an export's graphs."""

    learns_length = True

    def __init__(
        self, folder: Path, description: dict[str, Any], frozen: FrozenGraph | None
    ) -> None:
        self.folder, self.description = folder, description
        self.taxonomy = Taxonomy(description["taxonomy"])
        with opening(folder, damage=(Exception,)):  # both libraries raise the bare class
            limits = int(description["max_length"]), int(description["pad"])
            self.tokenizer = PlainTokenizer(folder / TOKENIZER, *limits)
            self.graph, self.frozen = Graph(folder / GRAPH), frozen

    def infer(self, examples: Split, words: bool = False) -> Output:
        blind, in_windows = examples.without_labels(), self.description["windows"]
        data = EncodedSplit.of(blind, self.taxonomy, self.tokenizer, in_windows, words)
        with opening(self.folder, damage=(Exception,)):
            return data.scored(range(len(data)), self._run)

    def is_cut(self, texts: Sequence[str]) -> list[bool]:
        return [False] * len(texts) if self.description["windows"] else self.tokenizer.is_cut(texts)

    @property
    def multilingual(self) -> bool:
        return bool(self.description.get("multilingual", self.tokenizer.multilingual))

    def _run(self, texts: Sequence[Tokens], of_tokens: TokenScores) -> Probabilities:
        of_texts = self.graph.run(texts, self.frozen.states(texts) if self.frozen else ())
        if of_tokens is not None:
            of_tokens.update(enumerate(tokens for _, tokens in of_texts))
        scores = np.array([outputs[0] for outputs in of_texts], np.float32)
        return scores.reshape(len(texts), len(self.taxonomy))
