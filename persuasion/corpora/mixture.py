"""Several corpora as one: a list in `data.train`. Each is cut alone, whatever it is mixed with."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from pathlib import Path

from persuasion.base.console import log
from persuasion.base.errors import UserError, did_you_mean
from persuasion.config.settings import DataConfig, FileLayout, MixedCorpus
from persuasion.corpora import splits
from persuasion.corpora.additions import is_model_written
from persuasion.corpora.builtin import CATALOGUE
from persuasion.corpora.split_files import NO_FILE, Read, given_files, read_files, settled
from persuasion.data.examples import CorpusInfo, Example, Labels, Origin, Split
from persuasion.data.styles import writes_breaks
from persuasion.data.taxonomy import Taxonomy, semeval
from persuasion.data.unjudged import only_judged
from persuasion.reading.data_file import BadCell
from persuasion.reading.labels.naming import Inferred, Naming

SPLITS: tuple[str, ...] = ("train", "validation", "test")


def is_built_in(path: str) -> bool:
    return path in CATALOGUE and not Path(path).is_file()


def entries(data: DataConfig) -> list[MixedCorpus]:
    """Empty for a single file. An entry has the layout of `data`, unless it has its own."""
    listed = [data.train] if isinstance(data.train, str) and is_built_in(data.train) else data.train
    if not isinstance(listed, list):
        return []
    if not listed:
        raise UserError("data.train is an empty list. Name a file or a built-in corpus in it.")
    shared = {key.name: getattr(data, key.name) for key in fields(FileLayout)}
    found = []
    for number, entry in enumerate(listed, 1):
        own = entry if isinstance(entry, dict) else {"path": entry}
        inherited = {"judged": data.judged} if is_built_in(str(own.get("path"))) else shared
        found.append(
            completed(MixedCorpus.of({"language": data.language} | inherited | own, number))
        )
    for name, times in Counter(one.name for one in found).items():
        if times > 1:
            raise UserError(f"data.train has {name!r} twice. Give each entry its own `name`.")
    return found


def completed(entry: MixedCorpus) -> MixedCorpus:
    name = entry.name or Path(entry.path).name.partition(".")[0] or entry.path
    alone = _about(entry).model_written if entry.train_only is None else entry.train_only
    return replace(entry, name=name, train_only=alone)


def count_folds(data: DataConfig) -> int:
    """For `fold_by=corpus`."""
    if (count := len(scored_corpora(data))) < 2:
        raise UserError(
            "fold_by=corpus needs two corpora or more that can be scored, as in "
            "data.train=[first.csv,second.csv]."
        )
    return count


def scored_corpora(data: DataConfig) -> list[str]:
    return [str(one.name) for one in entries(data) if not one.train_only]


def read_mixture(data: DataConfig, taxonomy: Taxonomy | Inferred) -> tuple[Read, Taxonomy]:
    """`data.validation` and `data.test` take the place of the corpora's own."""
    listed = entries(data)
    each = [read_entry(entry, taxonomy) for entry in listed]
    given = given_files(validation=data.validation, test=data.test)
    own = read_files(given, taxonomy, data, data.language)
    final = settled(
        taxonomy, (one for read in (*each, own) for one in read.splits.values()), "data"
    )

    rows: dict[str, list[Example]] = defaultdict(list)
    groups: dict[str, list[str]] = defaultdict(list)
    for name, split in own.splits.items():
        entry = completed(
            MixedCorpus(path=str(given[name]), language=data.language, enriched=False)
        )
        rows[name] += sourced(split, replace(entry, train_only=False), final, data)
        groups[name] += split.groups or [""] * len(split)
    for entry, read in zip(listed, each, strict=True):
        for name, split in _cut(entry, read.splits, final, data).items():
            if name not in given:
                rows[name] += sourced(split, entry, final, data)
                groups[name] += split.groups or [""] * len(split)
    if not rows["validation"]:
        raise UserError(
            "Nothing in data.train can be scored: model-written texts only train. Add a corpus "
            "that people labelled, or data.validation=FILE."
        )
    joined = {name: Split.of(rows[name], data.language) for name in SPLITS if rows[name]}
    joined |= {n: replace(one, groups=groups[n]) for n, one in joined.items() if any(groups[n])}
    readings = {
        f"{entry.name} {name}": reading
        for entry, read in zip(listed, each, strict=True)
        for name, reading in read.readings.items()
    }
    about = {str(entry.name): _about(entry) for entry in listed}
    return Read(joined, {**readings, **own.readings}, about), final


def read_entry(entry: MixedCorpus, taxonomy: Taxonomy | Inferred) -> Read:
    """With the splits that it has of its own."""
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
    return Read({name: Split.of(own, corpus.language) for name, own in rows.items()}, {})


def read_test(entry: MixedCorpus, taxonomy: Taxonomy, data: DataConfig) -> tuple[Split, CorpusInfo]:
    """A built-in corpus's test split, or the whole of a file."""
    entry = replace(completed(entry), train_only=False)
    own = read_entry(entry, taxonomy).splits
    if is_built_in(entry.path) and "test" not in own:
        raise UserError(f"{entry.path} is model-written, and only trains. Name another corpus.")
    test = own.get("test", own.get("train")).where(lambda one: one.judged != ())  # type: ignore[union-attr]
    return Split.of(sourced(test, entry, taxonomy, data), test.language), _about(entry)


def sourced(
    split: Split, entry: MixedCorpus, taxonomy: Taxonomy, data: DataConfig
) -> Iterator[Example]:
    """Its examples, each with its source and an id that names the corpus."""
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
    usual = Origin(str(entry.name), split.language, entry.weight, enriched, bool(entry.train_only))
    for one in split:
        own = one.source and replace(
            usual, language=one.source.language, document=one.source.document
        )
        text = one.text.replace("\\n", " \n") if breaks else one.text  # offsets stay as they are
        yield replace(one, id=f"{entry.name}:{one.id}", text=text, source=own or usual)


def _cut(
    entry: MixedCorpus, own: dict[str, Split], taxonomy: Taxonomy, data: DataConfig
) -> dict[str, Split]:
    if "train" not in own:
        raise UserError(
            f"{entry.path} is only a test. Give it as +data.extra.{entry.name}.path={entry.path}."
        )
    own = {name: only_judged(split, taxonomy, entry.name) for name, split in own.items()}
    if entry.train_only:
        own = {"train": own["train"]}
    elif "validation" not in own and not (data.validation and (data.test or "test" in own)):
        whole, cut = own["train"], {"validation", "test"} - own.keys()
        try:
            own = splits.complete(own, data, with_test="test" in cut and data.test != NO_FILE)
        except UserError as error:
            raise UserError(f"{entry.name}: {error} Or set its `train_only`.") from None
        if idle := [name for name in cut if getattr(data, name)]:  # a file takes its place
            kept = {key for name in ("train", *idle) for key in own[name].keys}
            own["train"] = whole.take([row for row, key in enumerate(whole.keys) if key in kept])
    for name in own.keys() - {"train"}:
        own[name] = own[name].where(lambda one: one.judged != ())
    return {
        name: splits.sample(split, entry.limit or len(split), data.split_seed)
        for name, split in own.items()
    }


def _judged_only_some(split: Split, taxonomy: Taxonomy) -> bool:
    """Such a corpus was usually collected to find those labels."""
    everything = set(taxonomy.leaves)
    return bool(split.judged) and all(
        row is not None and not everything <= set(row) for row in set(split.judged or ())
    )


def _about(entry: MixedCorpus) -> CorpusInfo:
    if not is_built_in(entry.path):
        return CorpusInfo(entry.genre, None, None, is_model_written(entry.path), entry.weight)
    corpus = CATALOGUE[entry.path]
    return CorpusInfo(
        entry.genre or corpus.genre, corpus.credit, corpus.terms, corpus.model_written, entry.weight
    )


def _relabelling(entry: MixedCorpus, taxonomy: Taxonomy | Inferred) -> Callable[[Example], Example]:
    """A built-in corpus has the SemEval techniques, and never judged any other label."""
    if taxonomy == semeval() and not entry.label_map and entry.judged is None:
        return lambda example: example
    naming = Naming(taxonomy, entry, log.info)

    def named(labels: Labels) -> Labels:
        try:
            return tuple(sorted({one for label in labels for one in naming(label)}))
        except BadCell as error:
            raise UserError(
                f"{entry.path} has the SemEval techniques, and these are other labels: "
                f"{str(error).partition(' A `label_map`')[0]} Give its entry a `label_map`."
            ) from None

    wanted = None if entry.judged is None else set(named(tuple(entry.judged)))
    usable = [one for one in semeval().leaves if naming.infers or naming.knows(one)]

    def relabelled(one: Example) -> Example:
        known = (name for name in one.judged or () if naming.infers or naming.knows(name))
        judged = named(tuple(usable if one.judged is None else known))
        spans = one.spans and tuple(
            span._replace(label=label) for span in one.spans for label in named((span.label,))
        )
        judged = tuple(label for label in judged if wanted is None or label in wanted)
        return replace(one, labels=named(one.labels or ()), spans=spans, judged=judged)

    return relabelled
