"""From `data=` to a corpus."""

import os
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from persuasion.base.errors import UserError
from persuasion.base.files import RESOURCES, digest
from persuasion.config.settings import ARRANGEMENT, DataConfig, Settings
from persuasion.corpora import additions, semeval2021, semeval2021_images, semeval2024, splits
from persuasion.data.examples import Addition, Corpus, Split
from persuasion.data.styles import writes_breaks
from persuasion.data.taxonomy import Taxonomy, semeval
from persuasion.reading import Reading
from persuasion.reading.labels.naming import Inferred
from persuasion.reading.taxonomies import taxonomy_for

IMAGE_FOLDERS = {"semeval2021-images": "semeval2021-images", "semeval2024-images": "semeval2024"}
BUILT_IN = ("semeval2024", "semeval2021", "semeval2021-spans", "demo", *IMAGE_FOLDERS)
PUBLISHED = (*BUILT_IN, "goemotions")  # their own splits stay as they are, to compare with papers
NEED_LABELS = ("train", "validation")
DEMO_SPLITS = ("train", "validation", "test", "test_bg", "test_mk", "test_ar")
DEMO_CAVEAT = (
    "The demo corpus is model-written and model-labelled: its scores mean nothing outside the demo."
)
WRITTEN_CAVEAT = (
    "Model-written and model-labelled: {}. Scores on such texts say little of real ones."
)


def data_root() -> Path:
    return Path(os.environ.get("PERSUASION_DATA") or "data").expanduser()


class Corpora:
    """Reads each corpus once, however many cells use it."""

    def __init__(self) -> None:
        self._read: dict[str, Corpus] = {}

    def get(self, settings: Settings) -> Corpus:
        use = digest([asdict(settings.data), *(getattr(settings, key) for key in ARRANGEMENT)])
        if use not in self._read:
            self._read[use] = arrange(self.as_on_disk(settings.data), settings)
        return self._read[use]

    def as_on_disk(self, data: DataConfig) -> Corpus:
        if (files := digest(asdict(data))) not in self._read:
            self._read[files] = load_corpus(data)
        return self._read[files]


def load_corpus(data: DataConfig) -> Corpus:
    """The corpus of `settings.data`, as it lies on disk. Missing splits are cut from train.

    It has `train`, `validation`, `evaluation`, `held_out` and `taxonomy`, and a split has `ids`,
    `texts` and `labels`. Unlike a run, it keeps the training texts that copy held-out ones.
    """
    name = real_name(data)
    files = _files(name, data)
    inferred = Inferred()
    given = _given_taxonomy(name, data)
    layout = _layout(name, data)
    readings = {
        split: Reading(path, given or inferred, layout, need_labels=split in NEED_LABELS)
        for split, path in files.items()
    }
    read = {
        split: _read(reading, _language(split, data), quiet=name in BUILT_IN)
        for split, reading in readings.items()
    }
    used = (label for split in read.values() for row in set(split.labels or ()) for label in row)
    taxonomy = given or inferred.taxonomy(used, files["train"])
    for split in data.extra:
        if split in {*read, "train", "validation", "test"} or not re.fullmatch(
            r"[A-Za-z0-9_-]+", split
        ):
            raise UserError(f"data.extra.{split}: choose a new name of letters, digits, _ and -.")
    for split, file in data.extra.items():
        readings[split] = Reading(file.path, taxonomy, file)
        read[split] = _read(readings[split], file.language)
    for split in (one for one in ("train", "validation", "test") if one in read):
        if (labels := read[split].labels) is not None and not any(labels):
            raise UserError(
                f"{files[split]}: no row has a label, so every score would be 0. Check its label "
                "column. A test file whose labels are unknown needs no such column."
            )
    read = {split: _with_breaks(one, name, data) for split, one in read.items()}
    if "validation" not in read:
        extra = {split: read.pop(split) for split in data.extra}
        read = splits.complete(read, data) | extra
    groups = {name: list(split.groups) for name, split in read.items() if split.groups}
    spans = {name: split.spans for name, split in read.items() if split.spans}
    if data.group_column and not groups:
        raise UserError(f"data.group_column: no file has a column {data.group_column!r}. Check it.")
    if data.span_column and not any(one.reader and one.reader.spans for one in readings.values()):
        raise UserError(f"data.span_column: no file has a column {data.span_column!r}. Check it.")
    train, validation = read.pop("train"), read.pop("validation")
    origins = {split: readings.get(split, readings["train"]) for split in (*NEED_LABELS, *read)}
    written = [split for split, one in origins.items() if additions.is_model_written(one.path)]
    caveat = WRITTEN_CAVEAT.format(", ".join(written)) if written else None
    caveat = DEMO_CAVEAT if name == "demo" else caveat
    added, unlabelled = additions.read_additions(data, taxonomy, read.values())
    every = [train, validation, *read.values(), *(one.split for one in (added, unlabelled) if one)]
    faults = [*(one.span_fault for one in readings.values()), added.span_fault if added else None]
    corpus = Corpus(name, taxonomy, train, validation, read, caveat, inferred=given is None)
    return replace(
        corpus,
        groups_hash=digest(groups) if groups else None,
        spans_hash=digest(spans) if spans else None,
        images=tuple(image for split in every for image in split.images or ()),
        span_fault=next(filter(None, faults), None),
        added=added,
        unlabelled=unlabelled,
    )


def arrange(corpus: Corpus, settings: Settings) -> Corpus:
    """The corpus as one run uses it: with splits joined, a fold taken and the limit applied."""
    data, seed = settings.data, settings.data.split_seed
    corpus = before_folds(corpus, settings)
    if settings.fold is not None:
        corpus = splits.fold(corpus, settings.fold, settings.folds, data)
    elif not (settings.refit or data.keep_copies or corpus.name in PUBLISHED):
        corpus = _without_copies(corpus, "train", {"validation": corpus.validation})
    held_out = [] if settings.refit else [corpus.validation]

    def usable(addition: Addition | None) -> Addition | None:
        addition = addition and additions.without(addition, held_out)
        if addition and settings.limit:
            return replace(addition, split=splits.sample(addition.split, settings.limit, seed))
        return addition

    corpus = replace(corpus, added=usable(corpus.added), unlabelled=usable(corpus.unlabelled))
    if settings.refit:
        corpus = splits.all_folds(corpus, settings.folds, settings.limit, data)
    if not settings.evaluate:
        corpus = replace(corpus, evaluation={})
    if (limit := settings.limit) is None:
        return corpus
    return replace(
        corpus,
        train=splits.sample(corpus.train, limit, seed),
        validation=corpus.validation
        if settings.refit
        else splits.sample(corpus.validation, limit, seed),
        evaluation={name: splits.sample(s, limit, seed) for name, s in corpus.evaluation.items()},
    )


def before_folds(corpus: Corpus, settings: Settings) -> Corpus:
    """With its splits joined, and no copy of an evaluation text in train or validation."""
    corpus = splits.train_on(corpus, settings.train_on, data := settings.data)
    scored = corpus.evaluation.items()
    own = {name: one for name, one in scored if corpus.name not in PUBLISHED or name in data.extra}
    for side in NEED_LABELS if own and not data.keep_copies else ():
        corpus = _without_copies(corpus, side, own)
    return corpus


def _without_copies(corpus: Corpus, side: str, held_out: dict[str, Split]) -> Corpus:
    whole = getattr(corpus, side)
    if not len(kept := splits.without_copies(whole, held_out.values())):
        raise UserError(
            f"Every text of {side} is also in {' or '.join(held_out)}, so the scores would be too "
            "good. Give each split its own texts, or give only data.train, which is then cut. To "
            "score such texts on purpose, add data.keep_copies=true."
        )
    changes: dict[str, Any] = {side: kept}
    return replace(corpus, dropped_copies=corpus.dropped_copies + len(whole) - len(kept), **changes)


def _with_breaks(split: Split, name: str, data: DataConfig) -> Split:
    if (written := data.written_breaks) is None:
        written = name.startswith("semeval2024") or writes_breaks(split.texts)
    return replace(split, written_breaks=written)


def real_name(data: DataConfig) -> str:
    if data.name != "auto":
        return data.name
    if data.train:
        return "custom"
    if semeval2024.is_present(data_root() / "semeval2024"):
        return "semeval2024"
    return "semeval2021" if semeval2021.is_present(data_root() / "semeval2021") else "demo"


def _files(name: str, data: DataConfig) -> dict[str, Path]:
    given = {"train": data.train, "validation": data.validation, "test": data.test}
    own = {split: Path(path).expanduser() for split, path in given.items() if path}
    if name not in BUILT_IN:
        if "train" not in own:
            raise UserError(f"data={name} needs a file to train on: add data.train=FILE.")
        return own
    if own:
        raise UserError(
            f"data={name} has its own files. Use data=custom with data.train=FILE, "
            "or score one more file with +data.extra.NAME.path=FILE."
        )
    if name == "demo":
        return {split: RESOURCES / "demo" / f"{split}.jsonl" for split in DEMO_SPLITS}
    if name == "semeval2021-images":
        return semeval2021_images.files(data_root() / name)
    if name == "semeval2024-images":
        return semeval2024.files(data_root() / "semeval2024", "2a")
    if name == "semeval2024":
        return semeval2024.files(data_root() / name)
    return semeval2021.files(data_root() / "semeval2021", with_spans=name != "semeval2021")


def _layout(name: str, data: DataConfig) -> DataConfig:
    if name not in IMAGE_FOLDERS:
        return data
    folder = data.image_folder or str(data_root() / IMAGE_FOLDERS[name])
    ocr = "never" if data.ocr == "auto" else data.ocr  # an empty transcript means no words
    return replace(data, image_column="image", image_folder=folder, ocr=ocr)


def _given_taxonomy(name: str, data: DataConfig) -> Taxonomy | None:
    if data.taxonomy:
        return taxonomy_for(data.taxonomy, data.path_separator)
    return semeval(with_image_techniques=name in IMAGE_FOLDERS)


def _language(split: str, data: DataConfig) -> str:
    return split.partition("test_")[2] or data.language


def _read(reading: Reading, language: str, quiet: bool = False) -> Split:
    reading.quiet = quiet
    if not len(split := reading.split(language)):
        raise UserError(f"{reading.path} has no examples. Give a file with at least one.")
    return split
