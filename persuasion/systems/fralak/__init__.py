"""The system of Laken (2024) learns from frozen multilingual sentence embeddings."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from persuasion.base.errors import ModelUnavailable
from persuasion.base.files import read_versioned, write_json
from persuasion.config.settings import Settings
from persuasion.data.examples import Split
from persuasion.data.taxonomy import Taxonomy
from persuasion.hub import Pretrained, locate, locate_again
from persuasion.scoring.scores import Probabilities
from persuasion.systems.base import Session, System
from persuasion.systems.embedder import Embedder
from persuasion.systems.fralak import preprocessing
from persuasion.systems.fralak.networks import Hyperparameters, Modules
from persuasion.systems.fralak.paths import Paths
from persuasion.systems.fralak.people import PersonFinder
from persuasion.systems.fralak.preprocessing import learn_people, replace_people

FRALAK_FORMAT = 1


class Fralak(System):
    """Laken's system normalises and embeds the texts, and trains three small networks on that."""

    more_options = Hyperparameters
    uses_metric, learns_length = False, True
    located = ("embedder", "ner")
    modules: Modules

    def __init__(
        self,
        settings: Settings,
        taxonomy: Taxonomy,
        embedder: str,
        ner: str,
        normalize: bool = True,
        names: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(settings, taxonomy)
        self.model_names = {"embedder": embedder, **({"ner": ner} if names else {})}
        self.normalize, self.options = normalize, Hyperparameters(**options)
        self.people: dict[str, str] = {}

    @cached_property
    def sources(self) -> dict[str, Pretrained]:
        try:
            return {role: locate(name) for role, name in self.model_names.items()}
        except ModelUnavailable as error:
            raise ModelUnavailable(
                f"{error} system=fralak-small uses two smaller models."
            ) from error

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self.sources["embedder"], self.remember)

    @cached_property
    def person_finder(self) -> PersonFinder:
        return PersonFinder(self.sources["ner"], self.remember)

    def identity(self) -> dict[str, Any]:
        models = {role: source.fingerprint for role, source in self.sources.items()}
        return models | self.settings.effective

    def pretrained_models(self) -> list[Pretrained]:
        return list(self.sources.values())

    def describe(self, train: Split) -> str:
        models = " and ".join(self.model_names.values())
        return f"Laken's modules ({self.options.modules}) on the CPU, over {models}"

    def inputs(self, examples: Split) -> Sequence[str]:
        return self._normalized(examples.texts)

    def _normalized(self, texts: Sequence[str]) -> Sequence[str]:
        return [preprocessing.normalize(text) for text in texts] if self.normalize else texts

    def is_cut(self, texts: Sequence[str]) -> list[bool]:
        return self.embedder.tokenizer.is_cut(self._normalized(texts))

    @property
    def multilingual(self) -> bool:
        return self.embedder.tokenizer.multilingual

    def fit(self, train: Split, validation: Split, session: Session) -> dict[str, Any]:
        if "ner" in self.sources:
            texts = self._normalized(train.texts)
            self.people = learn_people(texts, self.person_finder(texts))
        embeddings, targets = self._embed(train.texts), self.taxonomy.encode(train.gold)
        torch.manual_seed(self.settings.seed)  # after the models, whose loading a cache may skip
        paths = Paths.by_frequency(self.taxonomy, targets)
        self.modules = Modules(self.options, paths, embeddings.shape[1])
        epochs = count(1)

        def report(module: str, loss: float) -> None:
            session.record({"epoch": next(epochs), f"loss_{module}": loss})

        self.modules.fit(embeddings, targets, self.settings, report)
        return {"people": sorted(set(self.people.values()))}

    def score(self, texts: Sequence[str]) -> Probabilities:
        return self.modules.scores(self._embed(texts)).numpy()

    def save(self, folder: Path) -> None:
        save_file(self.modules.state_dict(), folder / "modules.safetensors")
        learned = {
            "format": FRALAK_FORMAT,
            "models": {role: asdict(source) for role, source in self.sources.items()},
            "people": self.people,
            "ranking": self.modules.paths.ranking,
            "width": self.modules.width,
        }
        write_json(folder / "fralak.json", learned)

    def load(self, folder: Path) -> None:
        learned = read_versioned(path := folder / "fralak.json", FRALAK_FORMAT)
        models = learned["models"]
        self.sources = {role: locate_again(source, path) for role, source in models.items()}
        self.people = learned["people"]
        paths = Paths(self.taxonomy, learned["ranking"])
        self.modules = Modules(self.options, paths, learned["width"])
        self.modules.load_state_dict(load_file(folder / "modules.safetensors"))

    def _embed(self, texts: Sequence[str]) -> torch.Tensor:
        """Normalise, replace names and embed, alike in training and in prediction."""
        texts = self._normalized(texts)
        if "ner" in self.sources:
            pairs = zip(texts, self.person_finder(texts), strict=True)
            texts = [replace_people(text, mentions, self.people) for text, mentions in pairs]
        return self.embedder(texts)
