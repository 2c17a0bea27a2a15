"""This module writes a model as a folder of ONNX graphs, from token ids to probabilities."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
from tokenizers import Tokenizer

from persuasion.base.errors import CannotExport
from persuasion.base.files import write_json
from persuasion.data.styles import style_of
from persuasion.exporting import int8, styled_tokenizer, tracing
from persuasion.exporting.source import fine_tuned
from persuasion.formats.adapted import CROSS_FITTED
from persuasion.formats.saved_model import DESCRIPTION, MODEL_FORMAT, SHARED, SKETCH, member_folder
from persuasion.inference.model import Model
from persuasion.inference.onnx_graphs import Feed, feed, frozen_file
from persuasion.inference.onnx_model import GRAPH, TOKENIZER
from persuasion.training.frozen_states import frozen_states

LEFT_BEHIND = ("settings", "files")  # keys of a description that only a model in torch needs


def check(model: Model) -> None:
    """Raise `CannotExport` unless the model, or each of its members, can go to ONNX."""
    if model.members:
        for member in model.members:
            check(member)
    elif fine_tuned(model).model.backbone.causal:
        raise CannotExport("it is a decoder, and only encoders go to ONNX. Use --to transformers")
    else:
        styled_tokenizer.with_style(model)


def write(
    model: Model, folder: Path, int8_samples: Sequence[str], shared: Path | None = None
) -> None:
    """Write the model's graphs, tokenizer and description into a new folder.

    With samples, from which to learn the features' ranges, it computes in 8 bits. If other members
    have its frozen layers too, those go into the folder `shared`, once.
    """
    folder.mkdir(parents=True)
    description = {key: value for key, value in model.description.items() if key not in LEFT_BEHIND}
    if model.members:
        keys = list(map(_frozen_key, model.members))
        for number, (member, key) in enumerate(zip(model.members, keys, strict=True)):
            place = folder / SHARED if key and keys.count(key) > 1 else None
            write(member, member_folder(folder, number), int8_samples, place)
    else:
        system = fine_tuned(model)
        suffix = "-int8" if int8_samples else ""
        frozen = shared and frozen_file(shared, f"{system.frozen_key}{suffix}")
        _write_graphs(model, folder, int8_samples, frozen)
        write_json(folder / TOKENIZER, _standalone_tokenizer(model), indent=None)
        description |= {
            "kind": "onnx",
            "style": styled_tokenizer.style_name(system.settings.style),
            "max_length": system.tokenizer.max_length,
            "pad": system.tokenizer.pad,
            "windows": bool(system.settings.model.windows),
            "window_size": model.window_size,
            "multilingual": system.multilingual,
            "int8": bool(int8_samples),
            **({"frozen": frozen.stem} if frozen else {}),
        }
    for name in (SKETCH, CROSS_FITTED):  # else the texts that it learnt from would flatter it
        if (model.folder / name).exists():
            shutil.copy(model.folder / name, folder)
    labels = {"labels": model.taxonomy.labels}  # the order of the outputs, for outside readers
    write_json(folder / DESCRIPTION, description | labels | {"format": MODEL_FORMAT})


def _frozen_key(model: Model) -> str | None:
    system = None if model.members else fine_tuned(model)
    return system.frozen_key if system and system.model.backbone.frozen else None


def _write_graphs(
    model: Model, folder: Path, int8_samples: Sequence[str], frozen: Path | None
) -> None:
    system = fine_tuned(model)
    style = style_of(system.settings.style, model.description["written_breaks"])
    texts = system.tokenizer(list(map(style, int8_samples)))
    samples = [feed([text]) for text in texts]

    def save(program: Any, path: Path, samples: Sequence[Feed]) -> None:
        if not samples:
            program.save(path)
            return
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            program.save(unquantized := Path(scratch, GRAPH))
            onnx.save(int8.quantize(unquantized, samples, len(model.taxonomy)), path)

    if frozen:
        frozen.parent.mkdir(exist_ok=True)
        if not frozen.exists():
            save(tracing.frozen_graph(system.model), frozen, samples)
        states = frozen_states(system.model, system.budget, texts)
        samples = [feed([text], [state.numpy()]) for text, state in zip(texts, states, strict=True)]
    save(tracing.scoring_graph(system.model, on_states=bool(frozen)), folder / GRAPH, samples)


def _standalone_tokenizer(model: Model) -> dict[str, Any]:
    """Return as JSON a tokenizer that cuts and pads by itself.

    It has no special tokens, so that a text which reads `<pad>` is text.
    """

    stored, system = styled_tokenizer.with_style(model), fine_tuned(model)
    stored["added_tokens"] = [token for token in stored["added_tokens"] if not token["special"]]
    tokenizer = Tokenizer.from_str(json.dumps(stored))
    tokenizer.enable_truncation(system.tokenizer.max_length)
    tokenizer.enable_padding(pad_id=system.tokenizer.pad)
    return dict(json.loads(tokenizer.to_str()))
