"""This package writes a model for other programs, and compares it with the original."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from persuasion.base.errors import CannotExport, UserError, import_extra
from persuasion.base.files import scratch_beside, write_text
from persuasion.base.outputs import move_into
from persuasion.data.examples import numbered
from persuasion.data.samples import demo_texts
from persuasion.execution.signals import HeldSignals
from persuasion.formats.file_index import export_files, write_index
from persuasion.inference import opening
from persuasion.inference.model import Model
from persuasion.scoring.scores import Probabilities

TOLERANCE = 1e-4
INT8_TOLERANCE = 0.02  # of the mean difference
AWKWARD = (
    "No",
    "ONE LINE\n\nAND\\nANOTHER,  with\ttabs <pad> [SEP] </s>",
    "Всички вече са с нас. ΟΔΟΣ, الجميع معنا 🙂",
    "And so it goes on. " * 150,
)

Score = Callable[[Sequence[str]], Probabilities]


class Written(NamedTuple):
    """An export is `Written` once its files exist, before it is compared with its original."""

    library: str  # that opens it
    score: Score  # by the files that were written


class Comparison(NamedTuple):
    """A comparison holds the scores that a model and its export gave the same texts."""

    library: str
    original: Probabilities
    exported: Probabilities


def sample_texts(count: int = 32) -> list[str]:
    """Return some awkward texts and `count` ordinary ones, on which to try an export."""
    return [*AWKWARD, *demo_texts(count)]


def export(
    model: Model,
    kind: str,
    folder: Path,
    card_of: Callable[[Comparison], str],
    texts: Sequence[str],
    int8: bool,
    overwrite: bool = False,
) -> Comparison:
    """Write the model into `folder` as that kind of export, with a card.

    It is written aside, and nothing changes in `folder` unless it gives the original's scores of
    the texts. With `overwrite`, an earlier export's files there go, and any others stay.
    """
    if folder.is_file():
        raise UserError(f"{folder} is a file, and an export is a folder. Give -o another name.")
    if folder.exists() and any(folder.iterdir()) and not overwrite:
        raise UserError(
            f"{folder} is not empty. Give -o a new folder, or add --overwrite to replace an export."
        )
    write = _writer(model, kind, int8)
    original = model.score(texts)  # first, since merging an adapter changes the model
    with scratch_beside(folder.resolve()) as scratch:
        library, score = write(scratch)
        exported = np.asarray(score(texts), np.float32)
        gap = np.abs(exported - original)
        if not (gap.mean() <= INT8_TOLERANCE if int8 else gap.max() <= TOLERANCE):
            raise CannotExport(
                f"the export's probabilities differ from its own by up to {gap.max():.2g}"
                + (". Leave --int8 out" if int8 else ". Use --to mlflow, which runs it as it is")
            )
        comparison = Comparison(library, original, exported)
        write_text(scratch / "README.md", card_of(comparison))
        for path in scratch.rglob("*.safetensors"):  # the library makes them private
            path.chmod(scratch.stat().st_mode & 0o666)
        with HeldSignals():
            write_index(folder, move_into(folder, scratch, export_files(folder), _in_the_way))
    return comparison


def _in_the_way(path: Path) -> UserError:
    return UserError(f"{path} is not as an export wrote it. Move it away, or give -o a new folder.")


def _writer(model: Model, kind: str, int8: bool) -> Callable[[Path], Written]:
    """Return what writes this kind, or refuse before any work is done.

    Each kind imports only its own libraries.
    """
    if model.needs_images:
        raise CannotExport("it needs images, and an export takes only text. Use `persuasion serve`")
    if kind == "mlflow":
        from persuasion.exporting import to_mlflow

        return lambda folder: Written("mlflow", to_mlflow.write(model, folder))
    if kind == "transformers":
        from persuasion.exporting import to_transformers

        library, write = to_transformers.writer(model)
        return lambda folder: Written(library, write(folder))
    for module in ("onnx", "onnxscript", "onnxruntime"):
        import_extra(module, "export")
    from persuasion.exporting import to_onnx

    to_onnx.check(model)

    def write_onnx(folder: Path) -> Written:
        to_onnx.write(model, folder, sample_texts() if int8 else ())
        exported = opening.load(folder)
        if model.decision.has_spans and not int8:
            _require_same_words(model, exported)
        return Written("onnx", exported.score)

    return write_onnx


def _require_same_words(model: Model, exported: Model) -> None:
    samples = numbered(sample_texts(8))
    word_scores = (version.infer(samples, words=True).words or () for version in (model, exported))
    for before, after in zip(*word_scores, strict=True):
        same_words = np.array_equal(before.offsets, after.offsets)
        if not (same_words and np.allclose(before.scores, after.scores, atol=TOLERANCE)):
            raise CannotExport("the export marks other words than it does. Use --to mlflow")
