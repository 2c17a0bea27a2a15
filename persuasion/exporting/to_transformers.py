"""This module writes a model for the text-classification pipeline, or sentence-transformers."""

import copy
import json
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers
from torch import nn

from persuasion.base.console import log
from persuasion.base.errors import CannotExport, import_extra
from persuasion.base.files import write_json
from persuasion.data.examples import Split, numbered
from persuasion.exporting import stock_heads, styled_tokenizer
from persuasion.exporting.source import fine_tuned
from persuasion.inference.model import Model
from persuasion.models.pretrained import in_4_bits
from persuasion.predictors import Predictor
from persuasion.predictors.windowed import Windowed
from persuasion.scoring.output import Output
from persuasion.systems.finetune import FineTune

POOLINGS = {"first": "cls", "last": "lasttoken", "mean": "mean"}

Score = Callable[[Sequence[str]], Any]  # a row of probabilities for each text


def writer(model: Model) -> tuple[str, Callable[[Path], Score]]:
    """Return the library that can express the model, and a function that writes it for that."""
    system = fine_tuned(model)
    backbone, settings = system.model.backbone, system.settings.model
    if settings.windows:
        raise CannotExport("no stock class reads a text in windows. Use --to onnx or mlflow")
    if backbone.causal and in_4_bits(settings):
        raise CannotExport("LoRA does not merge exactly into 4-bit weights. Use --to mlflow")
    if getattr(backbone.config, "auto_map", None):
        raise CannotExport("its base model needs code of its own. Use --to mlflow")
    layers, stock_tokenizer = stock_heads.layers_of(system.model), _tokenizer(model)
    has_stock_class = backbone.pooling == "first" and backbone.family in stock_heads.STOCK_LAYERS
    if not has_stock_class:
        import_extra("sentence_transformers", "export")
        log.info(
            "transformers' %s classifier cannot express this head over the pooling %r, so the "
            "folder is for sentence-transformers.",
            *(backbone.family, backbone.pooling),
        )

    def write(folder: Path) -> Score:
        layout = _as_classifier if has_stock_class else _as_sentence_model
        score = layout(system, layers, stock_tokenizer, folder)
        labels = {"labels": model.taxonomy.labels, "taxonomy": model.taxonomy.to_dict()}
        sizes = {"window_size": model.window_size, "max_length": system.tokenizer.max_length}
        decision = {"format": 1, **labels, **sizes, **model.decision.to_dict()}
        write_json(folder / "decision.json", decision)
        return partial(_in_windows, model, score)

    return "transformers" if has_stock_class else "sentence-transformers", write


def _in_windows(model: Model, score: Score, texts: Sequence[str]) -> Any:
    """Return the library's scores of whole texts, as the code on the card gets them."""

    class Library(Predictor):
        learns_length = True

        def infer(self, examples: Split, words: bool = False) -> Output:
            return Output(np.asarray(score(examples.texts), np.float32))

        def is_cut(self, texts: Sequence[str]) -> list[bool]:
            assert model.predictor
            return model.predictor.is_cut(texts)

    return Windowed(Library(), model.window_size).infer(Split.of(numbered(texts))).scores


def _as_classifier(
    system: FineTune, layers: stock_heads.Layers, stock_tokenizer: Any, folder: Path
) -> Score:
    transformer, labels = system.model.backbone.transformer, system.taxonomy.labels
    config = copy.deepcopy(transformer.config)
    config.id2label, config.label2id = dict(enumerate(labels)), dict(system.taxonomy.index)
    config.problem_type = "multi_label_classification"
    classifier = transformers.AutoModelForSequenceClassification.from_config(config)
    classifier.base_model.load_state_dict(transformer.state_dict(), strict=False)  # but the pooler
    stock_heads.put_into(classifier, layers)
    classifier.save_pretrained(folder)
    stock_tokenizer.save_pretrained(folder)

    pipeline = transformers.pipeline("text-classification", str(folder), top_k=None, device="cpu")

    def score(texts: Sequence[str]) -> Any:
        answers = pipeline(list(texts), truncation=True)
        by_label = ({answer["label"]: answer["score"] for answer in row} for row in answers)
        return [[row[label] for label in labels] for row in by_label]

    return score


def _as_sentence_model(
    system: FineTune, layers: stock_heads.Layers, stock_tokenizer: Any, folder: Path
) -> Score:
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer

    def dense(layer: stock_heads.Affine, activation: nn.Module) -> Any:
        outputs, inputs = layer.weight.shape
        return Dense(inputs, outputs, True, activation, *layer)

    backbone = system.model.backbone
    open_model = partial(SentenceTransformer, device="cpu", local_files_only=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        transformer = _merged(backbone.transformer) if backbone.causal else backbone.transformer
        transformer.save_pretrained(scratch)
        stock_tokenizer.save_pretrained(scratch)
        modules = [Transformer(scratch), Pooling(backbone.width, POOLINGS[backbone.pooling])]
        modules += [dense(layers.under_tanh, nn.Tanh())] if layers.under_tanh else []
        sentence_model = open_model(modules=[*modules, dense(layers.output, nn.Sigmoid())])
        sentence_model.save(str(folder), create_model_card=False)
    saved = open_model(str(folder))
    return lambda texts: saved.encode(list(texts), show_progress_bar=False)


@torch.no_grad()
def _merged(adapted: Any) -> Any:
    for layer in adapted.modules():
        if hasattr(layer, "lora_A"):  # other loaded models may share the base's weights
            layer.base_layer.weight = nn.Parameter(layer.base_layer.weight.clone())
    return adapted.merge_and_unload()


def _tokenizer(model: Model) -> Any:
    system = fine_tuned(model)
    core = tokenizers.Tokenizer.from_str(json.dumps(styled_tokenizer.with_style(model)))
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        pad_token=core.id_to_token(system.tokenizer.pad),
        model_max_length=system.tokenizer.max_length,
        model_input_names=["input_ids", "attention_mask"],
        split_special_tokens=True,
        padding_side="right",
    )
