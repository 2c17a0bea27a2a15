"""This module reads a list in `data.train` as one corpus. Each part of it is cut alone."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from persuasion.base.console import log
from persuasion.base.errors import UserError, did_you_mean
from persuasion.config.file_layout import FileLayout
from persuasion.config.settings import DataConfig, MixedCorpus
from persuasion.corpora import splits
from persuasion.corpora.additions import is_model_written
from persuasion.corpora.builtin import CATALOGUE
from persuasion.corpora.split_files import NO_FILE, Read, given_files, read_files, settled
from persuasion.data.examples import CorpusInfo, Example, Labels, Origin, Split
from persuasion.data.styles import writes_breaks
from persuasion.data.taxonomy import Taxonomy, semeval
from persuasion.data.unjudged import only_judged
from persuasion.reading import Reading
from persuasion.reading.data_file import BadCell
from persuasion.reading.labels.naming import Inferred, Naming

SPLITS: tuple[str, ...] = ("train", "validation", "test")


def is_built_in(path: str) -> bool:
    return path in CATALOGUE and not Path(path).is_file()


def entries(data: DataConfig) -> list[MixedCorpus]:
    """Return the corpora of a mixture, or none for a single file.

    An entry has the layout of `data`, unless it has its own.
    """
    sources = data.train
    if isinstance(sources, str) and is_built_in(sources):
        sources = [sources]
    if not isinstance(sources, list):
        return []
    if not sources:
        raise UserError("data.train is an empty list. Name a file or a built-in corpus in it.")
    shared, mixed = layout_options(data), []
    for number, entry in enumerate(sources, 1):
        options = entry if isinstance(entry, dict) else {"path": entry}
        inherited = {"judged": data.judged} if is_built_in(str(options.get("path"))) else shared
        options = {"language": data.language} | inherited | options
        mixed.append(completed(MixedCorpus.of(options, number)))
    for name, times in Counter(entry.name for entry in mixed).items():
        if times > 1:
            raise UserError(f"data.train has {name!r} twice. Give each entry its own `name`.")
    return mixed


def layout_options(layout: FileLayout) -> dict[str, Any]:
    """Return the options that say how to read a file, without those of any subclass."""
    return {key.name: getattr(layout, key.name) for key in fields(FileLayout)}


def completed(entry: MixedCorpus) -> MixedCorpus:
    """Return the entry with its `name` and `train_only` filled in."""
    name = entry.name or Path(entry.path).name.partition(".")[0] or entry.path
    train_only = _about(entry).model_labelled if entry.train_only is None else entry.train_only
    return replace(entry, name=name, train_only=train_only)


def count_folds(data: DataConfig) -> int:
    """Return the number of folds of `fold_by=corpus`, one for each corpus that is scored."""
    if (count := len(scored_corpora(data))) < 2:
        raise UserError(
            "fold_by=corpus needs two corpora or more that can be scored, as in "
            "data.train=[first.csv,second.csv]."
        )
    return count


def scored_corpora(data: DataConfig) -> list[str]:
    return [str(entry.name) for entry in entries(data) if not entry.train_only]


def read_mixture(data: DataConfig, taxonomy: Taxonomy | Inferred) -> tuple[Read, Taxonomy]:
    """Return the joined splits of all the corpora, and their taxonomy.

    `data.validation` and `data.test` take the place of the corpora's own.
    """
    mixed = entries(data)
    of_entries = [read_entry(entry, taxonomy) for entry in mixed]
    files = given_files(validation=data.validation, test=data.test)
    of_files = read_files(files, taxonomy, data, data.language)
    all_splits = (split for loaded in (*of_entries, of_files) for split in loaded.splits.values())
    final = settled(taxonomy, all_splits, "data")

    rows: dict[str, list[Example]] = defaultdict(list)
    groups: dict[str, list[str]] = defaultdict(list)
    readings: dict[str, Reading] = {}

    def add(name: str, split: Split, entry: MixedCorpus) -> None:
        rows[name] += sourced(split, entry, final, data)
        groups[name] += split.groups or [""] * len(split)

    for name, split in of_files.splits.items():
        entry = MixedCorpus(path=str(files[name]), language=data.language, enriched=False)
        add(name, split, replace(completed(entry), train_only=False))
    for entry, loaded in zip(mixed, of_entries, strict=True):
        readings |= {f"{entry.name} {name}": reading for name, reading in loaded.readings.items()}
        for name, split in _cut(entry, loaded.splits, final, data, set(files)).items():
            if name not in files:
                add(name, split, entry)
    if not rows["validation"]:
        raise UserError(
            "Nothing in data.train can be scored: model-labelled texts only train. Add a corpus "
            "that people labelled, or data.validation=FILE."
        )
    joined = {name: Split.of(rows[name], data.language) for name in SPLITS if rows[name]}
    for name, split in joined.items():
        if any(groups[name]):
            joined[name] = replace(split, groups=groups[name])
    about = {str(entry.name): _about(entry) for entry in mixed}
    return Read(joined, {**readings, **of_files.readings}, about), final


def read_entry(entry: MixedCorpus, taxonomy: Taxonomy | Inferred) -> Read:
    """Read one corpus of a mixture, with only the splits that it has of its own."""
    if not is_built_in(entry.path):
        if not (path := Path(entry.path).expanduser()).exists() and not path.suffix:
            raise UserError(
                f"{entry.path} is no file and no built-in corpus."
                f"{did_you_mean(entry.path, CATALOGUE)} Those are {', '.join(CATALOGUE)}."
            )
        files = given_files(train=entry.path, validation=entry.validation, test=entry.test)
        return read_files(files, taxonomy, entry, entry.language)
    if entry.validation or entry.test:
        raise UserError(f"{entry.path} has its own splits. Leave out `validation` and `test`.")
    corpus, rows = CATALOGUE[entry.path], defaultdict(list)
    relabelled = _relabelling(entry, taxonomy)
    for name, example in corpus.read():
        rows[name].append(relabelled(example))
    return Read({name: Split.of(rows[name], corpus.language) for name in rows}, {})


def read_test(entry: MixedCorpus, taxonomy: Taxonomy, data: DataConfig) -> tuple[Split, CorpusInfo]:
    """Return a built-in corpus's test split, or the whole of a file, with its description."""
    entry = replace(completed(entry), train_only=False)
    by_name = read_entry(entry, taxonomy).splits
    if is_built_in(entry.path) and "test" not in by_name:
        raise UserError(f"{entry.path} is model-labelled, and only trains. Name another corpus.")
    test = by_name["test" if "test" in by_name else "train"].where(_has_judged_labels)
    return Split.of(sourced(test, entry, taxonomy, data), test.language), _about(entry)


def sourced(
    split: Split, entry: MixedCorpus, taxonomy: Taxonomy, data: DataConfig
) -> Iterator[Example]:
    """Yield the split's examples, each with its source and an id that names the corpus."""
    if split.labels is None:
        raise UserError(
            f"{entry.name} has a test file without labels. Give that one as +data.extra.NAME.path."
        )
    split, enriched = only_judged(split, taxonomy, entry.name), entry.enriched
    if enriched is None and is_built_in(entry.path):
        enriched = CATALOGUE[entry.path].enriched
    elif enriched is None:
        enriched = _judged_only_some(split, taxonomy)
    breaks = writes_breaks(split.texts) if data.written_breaks is None else data.written_breaks
    origin = Origin(str(entry.name), split.language, entry.weight, enriched, bool(entry.train_only))
    for example in split:
        if source := example.source:
            source = replace(origin, language=source.language, document=source.document)
        text = example.text.replace("\\n", " \n") if breaks else example.text  # keeps offsets
        yield replace(example, id=f"{entry.name}:{example.id}", text=text, source=source or origin)


def _cut(
    entry: MixedCorpus,
    by_name: dict[str, Split],
    taxonomy: Taxonomy,
    data: DataConfig,
    with_files: set[str],
) -> dict[str, Split]:
    """Return one corpus's splits, with those that it lacks cut from its train."""
    if "train" not in by_name:
        raise UserError(
            f"{entry.path} is only a test. Give it as +data.extra.{entry.name}.path={entry.path}."
        )
    by_name = {name: only_judged(split, taxonomy, entry.name) for name, split in by_name.items()}
    if entry.train_only:
        by_name = {"train": by_name["train"]}
    elif "validation" not in by_name and not (data.validation and (data.test or "test" in by_name)):
        uncut, cut = by_name["train"], {"validation", "test"} - by_name.keys()
        try:
            by_name = splits.complete(by_name, data, "test" in cut and data.test != NO_FILE)
        except UserError as error:
            raise UserError(f"{entry.name}: {error} Or set its `train_only`.") from None
        if replaced := cut & with_files:  # a file takes its place
            train_keys = {key for name in ("train", *replaced) for key in by_name[name].keys}
            rows = [row for row, key in enumerate(uncut.keys) if key in train_keys]
            by_name["train"] = uncut.take(rows)
    for name in by_name.keys() - {"train"}:
        by_name[name] = by_name[name].where(_has_judged_labels)
    return {
        name: splits.sample(split, entry.limit or len(split), data.split_seed)
        for name, split in by_name.items()
    }


def _has_judged_labels(example: Example) -> bool:
    return example.judged != ()


def _judged_only_some(split: Split, taxonomy: Taxonomy) -> bool:
    """Return whether no row was judged for all labels, as in a corpus collected to find some."""
    everything = set(taxonomy.leaves)
    return bool(split.judged) and all(
        row is not None and not everything <= set(row) for row in set(split.judged or ())
    )


def _about(entry: MixedCorpus) -> CorpusInfo:
    if not is_built_in(entry.path):
        by_a_model = is_model_written(entry.path)
        return CorpusInfo(entry.genre, None, None, by_a_model, by_a_model, entry.weight)
    corpus = CATALOGUE[entry.path]
    makers = corpus.credit, corpus.terms, corpus.model_written, corpus.model_labelled
    return CorpusInfo(entry.genre or corpus.genre, *makers, entry.weight)


def _relabelling(entry: MixedCorpus, taxonomy: Taxonomy | Inferred) -> Callable[[Example], Example]:
    """Return a function that gives a built-in corpus's example the run's labels.

    A built-in corpus has the SemEval techniques, and never judged any other label.
    """
    if taxonomy == semeval() and not entry.label_map and entry.judged is None:
        return lambda example: example
    naming = Naming(taxonomy, entry, log.info)

    def renamed(labels: Labels) -> Labels:
        try:
            return tuple(sorted({name for label in labels for name in naming(label)}))
        except BadCell as error:
            raise UserError(
                f"{entry.path} has the SemEval techniques, and these are other labels: "
                f"{str(error).partition(' A `label_map`')[0]} Give its entry a `label_map`."
            ) from None

    only = None if entry.judged is None else set(renamed(tuple(entry.judged)))

    def usable(labels: Labels) -> Labels:
        return tuple(label for label in labels if naming.infers or naming.knows(label))

    leaves = usable(semeval().leaves)

    def relabelled(example: Example) -> Example:
        judged = renamed(leaves if example.judged is None else usable(example.judged))
        spans = example.spans and tuple(
            span._replace(label=label) for span in example.spans for label in renamed((span.label,))
        )
        judged = tuple(label for label in judged if only is None or label in only)
        return replace(example, labels=renamed(example.labels or ()), spans=spans, judged=judged)

    return relabelled
