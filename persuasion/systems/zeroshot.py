"""Labels are scored from descriptions alone, by entailment (Yin et al., 2019) or an embedder."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from persuasion import hub
from persuasion.base.cache import TextCache
from persuasion.base.console import progress
from persuasion.base.errors import UserError
from persuasion.base.files import digest, read_versioned, write_json
from persuasion.config.settings import ModelConfig, Settings
from persuasion.data.examples import Split, in_chunks
from persuasion.data.taxonomy import Taxonomy
from persuasion.execution import hardware
from persuasion.execution.distributed import process_device
from persuasion.models.pretrained import load_config
from persuasion.models.pretrained_tokenizer import load_tokenizer
from persuasion.reading.taxonomies import describe_leaves
from persuasion.scoring.scores import Probabilities
from persuasion.systems.base import Session, System
from persuasion.systems.embedder import SENTENCE_TOKENS, Embedder
from persuasion.systems.entailment import EntailmentModel
from persuasion.training.memory import default_token_budget
from persuasion.training.model_size import require_room, size_of

FILE, ZERO_SHOT_FORMAT = "zeroshot.json", 1
TOKENS_FOR_A_TEXT = 128  # of the token budget: a CPU caches after 8 texts, and a GPU after 64
# A label's score is one half where a text's cosine to it is so far above the mean of its cosines.
MARGIN, STEEPNESS = 0.08, 25


class ZeroShot(System):
    """A zero-shot system scores the leaves by description, and a parent as its highest child."""

    uses_metric, refits, weighs, has_precisions = False, True, True, True
    located = ("model", "descriptions")

    def __init__(
        self, settings: Settings, taxonomy: Taxonomy, model: str, descriptions: str | None = None
    ) -> None:
        super().__init__(settings, taxonomy)
        self.model, self.descriptions_file = model, descriptions

    @cached_property
    def source(self) -> hub.Pretrained:
        return hub.locate(self.model)

    @cached_property
    def descriptions(self) -> dict[str, str]:
        return describe_leaves(self.descriptions_file, self.taxonomy)

    def identity(self) -> dict[str, Any]:
        described = {"model": self.source.fingerprint, "descriptions": digest(self.descriptions)}
        return described | self._rounding

    @property
    def precision(self) -> str:
        """Only an NLI model may compute in bf16.

        An embedder is quick enough in fp32, and its vectors are cached for other systems too.
        """
        return "bf16" if self._nli_outputs and self.wanted_precision == "bf16" else "fp32"

    @property
    def _rounding(self) -> dict[str, str]:
        return {} if self.precision == "fp32" else {"precision": self.precision}

    def check_machine(self) -> None:
        hardware.require_usable_gpu()
        model = ModelConfig(name=self.model)
        require_room(model, size_of(self.source, model, "fp32").loaded, is_decoder=False)

    def axes(self) -> dict[str, str]:
        return {"model": Path(self.model).name}

    def pretrained_models(self) -> list[hub.Pretrained]:
        return [self.source]

    def describe(self, train: Split) -> str:
        undescribed = sum(not text for text in self.descriptions.values())
        hint = f"; {undescribed} labels have only their names, so give system.descriptions"
        return f"{self.model}, which learns nothing{hint if undescribed else ''}"

    @property
    def multilingual(self) -> bool:
        return load_tokenizer(self.source, SENTENCE_TOKENS, False).multilingual

    def is_cut(self, texts: Sequence[str]) -> list[bool]:
        return load_tokenizer(self.source, SENTENCE_TOKENS, False).is_cut(texts)

    def fit(self, train: Split, validation: Split, session: Session) -> dict[str, Any]:
        hardware.require_working_kernels(process_device())
        return {"by": "entailment" if self._nli_outputs else "similarity"}

    def score(self, texts: Sequence[str]) -> Probabilities:
        scores = np.zeros((len(texts), len(self.taxonomy)), np.float32)
        score_leaves = self._entailment_scores if self._nli_outputs else self._similarity_scores
        scores[:, -len(self.taxonomy.leaves) :] = score_leaves(texts)
        return self.taxonomy.raised(scores)

    def save(self, folder: Path) -> None:
        stored = {"descriptions": self.descriptions, "models": {"model": asdict(self.source)}}
        write_json(folder / FILE, {"format": ZERO_SHOT_FORMAT, **stored})

    def load(self, folder: Path) -> None:
        stored = read_versioned(folder / FILE, ZERO_SHOT_FORMAT)
        self.descriptions = {
            leaf: str(stored["descriptions"][leaf]) for leaf in self.taxonomy.leaves
        }
        self.source = hub.locate_again(stored["models"]["model"], folder / FILE)

    @cached_property
    def _nli_outputs(self) -> tuple[int, int] | None:
        """An NLI model has its logits for entailment and for its opposite at these indexes."""
        index_of = {name.lower(): row for name, row in load_config(self.source).label2id.items()}
        yes = next((index_of[name] for name in index_of if name.startswith("entail")), None)
        no = next((index_of[name] for name in index_of if name.startswith(("contra", "not"))), None)
        return None if yes is None or no is None else (yes, no)

    @cached_property
    def _embedder(self) -> Embedder:
        if any("Classification" in name for name in load_config(self.source).architectures or ()):
            raise UserError(
                f"{self.model} is a classifier with no label `entailment`. Set system.model to an "
                "NLI model or a sentence embedder."
            )
        return Embedder(self.source, self.remember)

    @cached_property
    def _label_vectors(self) -> torch.Tensor:
        texts = [f"{label}: {text}" if text else label for label, text in self.descriptions.items()]
        return torch.nn.functional.normalize(self._embedder(texts))

    def _similarity_scores(self, texts: Sequence[str]) -> Any:
        cosines = torch.nn.functional.normalize(self._embedder(texts)) @ self._label_vectors.T
        baseline = cosines.mean(dim=1, keepdim=True) if cosines.shape[1] > 1 else 0.15
        return torch.sigmoid(STEEPNESS * (cosines - baseline - MARGIN)).numpy()

    @cached_property
    def _hypotheses(self) -> list[str]:
        return [text or f"This text is about {label}." for label, text in self.descriptions.items()]

    @cached_property
    def _nli_model(self) -> EntailmentModel:
        assert self._nli_outputs
        tokens = self.settings.token_budget
        return EntailmentModel(self.source, self._nli_outputs, self.precision, tokens)

    def _entailment_scores(self, texts: Sequence[str]) -> list[list[float]]:
        """Return each text's score for each leaf. That is slow, so they are cached as they come."""
        maker = [self.source.fingerprint, self._hypotheses, *self._rounding.values()]
        cache, scores = TextCache("entailments", maker, self.remember), []
        at_once = default_token_budget(process_device(), torch.float32) // TOKENS_FOR_A_TEXT
        with progress("judging", len(texts), "text") as bar:
            for chunk in in_chunks(texts, at_once):
                scores += cache.fetch(chunk, lambda new: self._nli_model(new, self._hypotheses))
                bar.update(len(chunk))
        return scores
