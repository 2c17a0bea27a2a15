"""From `data=` to a corpus."""

import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from persuasion.base.errors import UserError
from persuasion.base.files import RESOURCES, digest
from persuasion.config.settings import (
    ARRANGEMENT,
    DataConfig,
    EvaluationFile,
    FileLayout,
    MixedCorpus,
    Settings,
)
from persuasion.corpora import (
    additions,
    mixture,
    semeval2021,
    semeval2021_images,
    semeval2024,
    splits,
)
from persuasion.corpora.arranging import arrange
from persuasion.corpora.builtin.entry import data_root
from persuasion.corpora.described import described_corpus, has_no_texts
from persuasion.corpora.split_files import (
    NEED_LABELS,
    NO_FILE,
    Read,
    given_files,
    read_files,
    settled,
)
from persuasion.data.examples import Corpus, Split
from persuasion.data.styles import writes_breaks
from persuasion.data.taxonomy import Taxonomy, semeval
from persuasion.data.unjudged import only_judged
from persuasion.reading import Reading
from persuasion.reading.labels.naming import Inferred
from persuasion.reading.taxonomies import taxonomy_for

IMAGE_FOLDERS = {"semeval2021-images": "semeval2021-images", "semeval2024-images": "semeval2024"}
BUILT_IN = ("semeval2024", "semeval2021", "semeval2021-spans", "demo", *IMAGE_FOLDERS)
DEMO_SPLITS = ("train", "validation", "test", "test_bg", "test_mk", "test_ar")
DEMO_CAVEAT = (
    "The demo corpus is model-written and model-labelled: its scores mean nothing outside the demo."
)
WRITTEN_CAVEAT = (
    "Model-written and model-labelled: {}. Scores on such texts say little of real ones."
)
T = TypeVar("T")


class Corpora:
    """Reads each corpus once, however many cells use it."""

    def __init__(self) -> None:
        self._read: dict[str, Corpus] = {}
        self._facts: dict[Hashable, Any] = {}

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return a fact about these corpora, which is computed the first time that it is wanted."""
        if key not in self._facts:
            self._facts[key] = compute()
        return cast(T, self._facts[key])

    def get(self, settings: Settings) -> Corpus:
        use = repr([settings.data, *(getattr(settings, key) for key in ARRANGEMENT)])
        use += digest(settings.system) if (no_texts := has_no_texts(settings)) else ""
        if use not in self._read:
            whole = described_corpus(settings) if no_texts else self.as_on_disk(settings.data)
            self._read[use] = arrange(whole, settings)
        return self._read[use]

    def as_on_disk(self, data: DataConfig) -> Corpus:
        if (files := repr(replace(data, train_size=None))) not in self._read:
            self._read[files] = load_corpus(data)
        return self._read[files]


def load_corpus(data: DataConfig) -> Corpus:
    """The corpus of `settings.data`, as it lies on disk. Missing splits are cut from train.

    It has `train`, `validation`, `evaluation`, `held_out` and `taxonomy`, and a split has `ids`,
    `texts` and `labels`. Unlike a run, it keeps the training texts that copy held-out ones.
    """
    name = real_name(data)
    given = _given_taxonomy(name, data)
    if data.name not in BUILT_IN and mixture.entries(data):
        found, taxonomy = mixture.read_mixture(data, given or Inferred())
    else:
        found, taxonomy = _read_one(name, data, given or Inferred())
    read, readings = dict(found.splits), dict(found.readings)
    for split in filter(read.__contains__, mixture.SPLITS):
        if (labels := read[split].labels) is not None and not any(labels):
            raise UserError(
                f"{readings[split].path if split in readings else f'{name} {split}'}: no row has a "
                "label, so every score would be 0. Check its label column. A test file whose "
                "labels are unknown needs no such column."
            )
    if "validation" not in read:
        read = splits.complete(read, data, with_test="test" not in read and data.test != NO_FILE)
    about = dict(found.about)
    for split, file in data.extra.items():
        if split in {*read, "test"} or not re.fullmatch(r"[A-Za-z0-9_-]+", split):
            raise UserError(f"data.extra.{split}: choose a new name of letters, digits, _ and -.")
        extra = _read_extra(split, file, taxonomy, name, data)
        read, readings, about = (
            read | extra.splits,
            readings | {**extra.readings},
            about | extra.about,
        )
    groups = {name: list(split.groups) for name, split in read.items() if split.groups}
    spans = {name: split.spans for name, split in read.items() if split.spans}
    if data.group_column and not groups:
        raise UserError(f"data.group_column: no file has a column {data.group_column!r}. Check it.")
    if data.span_column and not any(one.reader and one.reader.spans for one in readings.values()):
        raise UserError(f"data.span_column: no file has a column {data.span_column!r}. Check it.")
    if data.translations != "unused" and not (found.about or read["train"].translations):
        raise UserError("data.translations: no text has one. Set data.translation_column.")
    caveat = DEMO_CAVEAT if name == "demo" else _caveat(read, readings, found)
    train, validation = read.pop("train"), read.pop("validation")
    added, unlabelled = additions.read_additions(data, taxonomy, read.values())
    train, unlabelled = additions.with_unjudged(train, unlabelled, read.values())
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
        about=about,
    )


def _read_one(name: str, data: DataConfig, taxonomy: Taxonomy | Inferred) -> tuple[Read, Taxonomy]:
    files = _files(name, data)
    read = read_files(files, taxonomy, _layout(name, data), data.language, name in BUILT_IN)
    final = settled(taxonomy, read.splits.values(), files["train"])
    for split, one in read.splits.items():
        read.splits[split] = _with_breaks(only_judged(one, final, files[split]), name, data)
    return read, final


def _read_extra(
    split: str, file: EvaluationFile, taxonomy: Taxonomy, name: str, data: DataConfig
) -> Read:
    if mixture.is_built_in(file.path):
        layout = {key.name: getattr(file, key.name) for key in fields(FileLayout)}
        examples, about = mixture.read_test(MixedCorpus(path=file.path, **layout), taxonomy, data)
        return Read({split: examples}, {}, {file.path: about})
    read = read_files({"test": Path(file.path)}, taxonomy, file, file.language)
    examples = _with_breaks(only_judged(read.splits["test"], taxonomy, file.path), name, data)
    return Read({split: examples}, {split: read.readings["test"]})


def _caveat(read: Mapping[str, Split], readings: Mapping[str, Reading], found: Read) -> str | None:
    """It names the splits that are model-written, or in a mixture the corpora that are scored."""
    if found.about:
        scored = {one.corpus for one in read["validation"]}
        written = [
            name for name, one in found.about.items() if one.model_written and name in scored
        ]
        origins = {split: readings[split] for split in read if split in readings}
    else:
        order = dict.fromkeys([*NEED_LABELS, *read])
        origins = {split: readings.get(split, readings["train"]) for split in order}
        written, origins = [], {s: one for s, one in origins.items() if not read[s].sources}
    written += [split for split, one in origins.items() if additions.is_model_written(one.path)]
    return WRITTEN_CAVEAT.format(", ".join(written)) if written else None


def _with_breaks(split: Split, name: str, data: DataConfig) -> Split:
    if (written := data.written_breaks) is None:
        written = name.startswith("semeval2024") or writes_breaks(split.texts)
    return replace(split, written_breaks=written)


def missing_evaluation(corpus: Corpus) -> list[str]:
    """Return the evaluation splits that a corpus on disk may yet get, as a shared task's does."""
    if corpus.name in ("semeval2024", "semeval2024-images"):
        return [name for name in semeval2024.NAMES if name not in corpus.held_out | corpus.learnt]
    return [] if corpus.evaluation else ["test"]


def real_name(data: DataConfig) -> str:
    if data.name in ("auto", "custom") and (mixed := mixture.entries(data)):
        name = "+".join(str(one.name) for one in mixed)
        return f"{name}-alone" if name in BUILT_IN else name
    if data.name != "auto":
        return data.name
    if data.train:
        return "custom"
    if semeval2024.is_present(data_root() / "semeval2024"):
        return "semeval2024"
    return "semeval2021" if semeval2021.is_present(data_root() / "semeval2021") else "demo"


def _files(name: str, data: DataConfig) -> dict[str, Path]:
    own = given_files(train=str(data.train or ""), validation=data.validation, test=data.test)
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
