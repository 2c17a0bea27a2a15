"""This module makes the corpus of a system that needs no training texts, when there are none."""

from pathlib import Path

from persuasion.base.errors import UserError
from persuasion.config.settings import Settings
from persuasion.corpora.split_files import given_files, read_files
from persuasion.data.examples import DESCRIBED, Corpus, Example, Split
from persuasion.data.taxonomy import Taxonomy, semeval
from persuasion.data.unjudged import only_judged
from persuasion.reading.taxonomies import describe_leaves, load_descriptions, taxonomy_for

CAVEAT = "This model has seen no labelled text. Check it on a sample of your own."
TRIED = 3  # descriptions, which show that the system answers at all


def has_no_texts(settings: Settings) -> bool:
    """Return whether the run has only the descriptions of labels to go by."""
    data = settings.data
    if not settings.reads_descriptions or data.train:
        return False
    names_labels = data.taxonomy or data.validation or data.test or settings.system["descriptions"]
    return data.name in ("custom", DESCRIBED) or (data.name == "auto" and bool(names_labels))


def described_corpus(settings: Settings) -> Corpus:
    """Return a corpus whose training texts are the labels' descriptions.

    They stand in for validation too, if that has no file.
    """
    data, file = settings.data, settings.system["descriptions"]
    if settings.fold is not None or settings.refit or settings.system.get("examples"):
        raise UserError(
            "Folds, refit and system.examples need training texts. Add data.train=FILE."
        )
    taxonomy = taxonomy_for(data.taxonomy, data.path_separator) if data.taxonomy else semeval()
    if file and (taxonomy is None or not (data.taxonomy or _are_ours(file))):
        taxonomy = Taxonomy(dict.fromkeys(load_descriptions(Path(file)), ()))
    if taxonomy is None:
        raise UserError("There are no labels to infer. Give system.descriptions or data.taxonomy.")
    sentences = describe_leaves(file, taxonomy).items()
    train = Split.of(
        (Example(name, text or name, (name,)) for name, text in sentences), data.language
    )
    files = given_files(validation=data.validation, test=data.test)
    splits = read_files(files, taxonomy, data, data.language).splits
    splits = {name: only_judged(split, taxonomy, files[name]) for name, split in splits.items()}
    if validation := splits.pop("validation", None):
        return Corpus(DESCRIBED, taxonomy, train, validation, splits)
    tried = train.take(range(min(TRIED, len(train))))
    return Corpus(DESCRIBED, taxonomy, train, tried, splits, CAVEAT, described=True)


def _are_ours(file: str) -> bool:
    return set(load_descriptions(Path(file))) <= set(semeval().labels)
