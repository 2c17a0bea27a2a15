"""This module loads the corpus that `data=` names."""

import re
from collections.abc import Callable, Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

from persuasion.base.errors import UserError
from persuasion.base.files import RESOURCES, digest
from persuasion.config.settings import (
    ARRANGEMENT_KEYS,
    DataConfig,
    EvaluationFile,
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
LABELLED_CAVEAT = "Scores on {} show agreement with a model that labelled it, not with people."
T = TypeVar("T")


class Corpora:
    """An instance reads each corpus once, however many cells use it."""

    def __init__(self) -> None:
        self._facts: dict[Hashable, Any] = {}

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return a fact about these corpora, which is computed the first time that it is wanted."""
        if key not in self._facts:
            self._facts[key] = compute()
        return cast(T, self._facts[key])

    def get(self, settings: Settings) -> Corpus:
        """Return the corpus as a run with these settings uses it."""
        use = repr([settings.data, *(getattr(settings, key) for key in ARRANGEMENT_KEYS)])
        use += digest(settings.system) if (no_texts := has_no_texts(settings)) else ""

        def arranged() -> Corpus:
            corpus = described_corpus(settings) if no_texts else self.as_on_disk(settings.data)
            return arrange(corpus, settings)

        return self.remembered(("arranged", use), arranged)

    def as_on_disk(self, data: DataConfig) -> Corpus:
        """Return the corpus before any run arranges it."""
        files = repr(replace(data, train_size=None))
        return self.remembered(("on disk", files), lambda: load_corpus(data))


def load_corpus(data: DataConfig) -> Corpus:
    """Read the corpus that data settings name, as it lies on disk.

    Missing splits are cut from train, and a built-in corpus is downloaded if it is missing.
    Unlike a run, this keeps the training texts that copy held-out ones.

    Args:
        data: The `data` of some `Settings`, as `compose` gives them.

    Returns:
        A corpus with `taxonomy`, the splits `train` and `validation`, and two dicts of splits by
        name: `evaluation`, and `held_out`, which has validation too. A split has `ids`, `texts`
        and `labels`, and yields an `Example` for each row.

    Raises:
        UserError: If a file is missing or malformed, or the settings do not fit it.

    Examples:
        >>> import persuasion
        >>> corpus = persuasion.load_corpus(persuasion.compose("data=demo").data)
        >>> list(corpus.held_out)
        ['validation', 'test', 'test_bg', 'test_mk', 'test_ar']
        >>> corpus.taxonomy == persuasion.semeval()
        True
    """
    name = real_name(data)
    declared = _declared_taxonomy(name, data)
    if data.name not in BUILT_IN and mixture.entries(data):
        loaded, taxonomy = mixture.read_mixture(data, declared or Inferred())
    else:
        loaded, taxonomy = _read_single_corpus(name, data, declared or Inferred())
    by_name, readings = dict(loaded.splits), dict(loaded.readings)
    if data.test == NO_FILE:
        by_name = {key: split for key, split in by_name.items() if not key.startswith("test")}
    for split in filter(by_name.__contains__, mixture.SPLITS):
        if (labels := by_name[split].labels) is not None and not any(labels):
            place = readings[split].path if split in readings else f"{name} {split}"
            raise UserError(
                f"{place}: no row has a label, so every score would be 0. Check its label column. "
                "A test file whose labels are unknown needs no such column."
            )
    if "validation" not in by_name:
        with_test = "test" not in by_name and data.test != NO_FILE
        by_name = splits.complete(by_name, data, with_test)
    about = dict(loaded.about)
    for split, file in data.extra.items():
        if split in {*by_name, "test"} or not re.fullmatch(r"[A-Za-z0-9_-]+", split):
            raise UserError(f"data.extra.{split}: choose a new name of letters, digits, _ and -.")
        extra = _read_extra(split, file, taxonomy, name, data)
        by_name |= extra.splits
        readings |= extra.readings
        about |= extra.about
    groups = {name: list(split.groups) for name, split in by_name.items() if split.groups}
    spans = {name: split.spans for name, split in by_name.items() if split.spans}
    if data.group_column and not groups:
        raise UserError(f"data.group_column: no file has a column {data.group_column!r}. Check it.")
    readers = [reading.reader for reading in readings.values()]
    if data.span_column and not any(reader and reader.spans for reader in readers):
        raise UserError(f"data.span_column: no file has a column {data.span_column!r}. Check it.")
    if data.translations != "unused" and not (loaded.about or by_name["train"].translations):
        raise UserError("data.translations: no text has one. Set data.translation_column.")
    caveat = DEMO_CAVEAT if name == "demo" else _caveat(by_name, readings, loaded)
    train, validation = by_name.pop("train"), by_name.pop("validation")
    added, unlabelled = additions.read_additions(data, taxonomy, by_name.values())
    train, unlabelled = additions.with_unjudged(train, unlabelled, by_name.values())
    all_splits = [train, validation, *by_name.values()]
    all_splits += [addition.split for addition in (added, unlabelled) if addition]
    faults = [reading.span_fault for reading in readings.values()]
    faults += [added.span_fault] if added else []
    corpus = Corpus(name, taxonomy, train, validation, by_name, caveat, inferred=declared is None)
    return replace(
        corpus,
        groups_hash=digest(groups) if groups else None,
        spans_hash=digest(spans) if spans else None,
        images=tuple(image for split in all_splits for image in split.images or ()),
        span_fault=next(filter(None, faults), None),
        added=added,
        unlabelled=unlabelled,
        about=about,
    )


def _read_single_corpus(
    name: str, data: DataConfig, taxonomy: Taxonomy | Inferred
) -> tuple[Read, Taxonomy]:
    files = _files(name, data)
    loaded = read_files(files, taxonomy, _layout(name, data), data.language, name in BUILT_IN)
    final = settled(taxonomy, loaded.splits.values(), files["train"])
    for split, examples in loaded.splits.items():
        loaded.splits[split] = _with_breaks(only_judged(examples, final, files[split]), name, data)
    return loaded, final


def _read_extra(
    split: str, file: EvaluationFile, taxonomy: Taxonomy, name: str, data: DataConfig
) -> Read:
    if mixture.is_built_in(file.path):
        entry = MixedCorpus(path=file.path, **mixture.layout_options(file))
        examples, about = mixture.read_test(entry, taxonomy, data)
        return Read({split: examples}, {}, {file.path: about})
    loaded = read_files({"test": Path(file.path)}, taxonomy, file, file.language)
    examples = _with_breaks(only_judged(loaded.splits["test"], taxonomy, file.path), name, data)
    return Read({split: examples}, {split: loaded.readings["test"]})


def _caveat(by_name: dict[str, Split], readings: dict[str, Reading], loaded: Read) -> str | None:
    """Return a caveat that names the scored splits or corpora that a model wrote or labelled."""
    if loaded.about:
        scored = {example.corpus for example in by_name["validation"]}
        names = [name for name in loaded.about if name in scored]
        labelled = [name for name in names if loaded.about[name].model_labelled]
        names = [name for name in labelled if loaded.about[name].model_written]
        from_files = [split for split in by_name if split in readings]
    else:
        order = dict.fromkeys([*NEED_LABELS, *by_name])
        labelled, names = [], []
        from_files = [split for split in order if not by_name[split].sources]
    for split in from_files:  # one without a file of its own was cut from train
        if additions.is_model_written(readings[split if split in readings else "train"].path):
            names.append(split)
    kinds = {WRITTEN_CAVEAT: names, LABELLED_CAVEAT: [n for n in labelled if n not in names]}
    caveats = (caveat.format(", ".join(names)) for caveat, names in kinds.items() if names)
    return " ".join(caveats) or None


def _with_breaks(split: Split, name: str, data: DataConfig) -> Split:
    if (written_breaks := data.written_breaks) is None:
        written_breaks = name.startswith("semeval2024") or writes_breaks(split.texts)
    return replace(split, written_breaks=written_breaks)


def missing_evaluation(corpus: Corpus) -> list[str]:
    """Return the evaluation splits that a corpus on disk may yet get, as a shared task's does."""
    if corpus.name in ("semeval2024", "semeval2024-images"):
        return [name for name in semeval2024.NAMES if name not in corpus.held_out | corpus.learnt]
    return [] if corpus.evaluation else ["test"]


def real_name(data: DataConfig) -> str:
    """Return the corpus's name, with `auto` and a mixture resolved."""
    if data.name in ("auto", "custom") and (mixed := mixture.entries(data)):
        name = "+".join(str(entry.name) for entry in mixed)
        return f"{name}-alone" if name in BUILT_IN else name
    if data.name != "auto":
        return data.name
    if data.train:
        return "custom"
    if semeval2024.is_present(data_root() / "semeval2024"):
        return "semeval2024"
    return "semeval2021" if semeval2021.is_present(data_root() / "semeval2021") else "demo"


def _files(name: str, data: DataConfig) -> dict[str, Path]:
    files = given_files(train=str(data.train or ""), validation=data.validation, test=data.test)
    if name not in BUILT_IN:
        if "train" not in files:
            raise UserError(f"data={name} needs a file to train on: add data.train=FILE.")
        return files
    if files:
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


def _declared_taxonomy(name: str, data: DataConfig) -> Taxonomy | None:
    """Return the taxonomy that the settings name, or None if it is to be inferred."""
    if data.taxonomy:
        return taxonomy_for(data.taxonomy, data.path_separator)
    return semeval(with_image_techniques=name in IMAGE_FOLDERS)
