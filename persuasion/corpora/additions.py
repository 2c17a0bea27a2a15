"""This module reads texts that only train: `data.augment`, and `data.unlabelled` for a teacher."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

from persuasion.base.errors import UserError
from persuasion.base.files import digest
from persuasion.config.settings import DataConfig
from persuasion.corpora import splits
from persuasion.corpora.builtin.written import MEME_FILES
from persuasion.data.examples import WRITTEN_BY, Addition, Split
from persuasion.data.taxonomy import Taxonomy, semeval
from persuasion.data.unjudged import only_judged
from persuasion.reading import Reading

OUR_MEMES = "memes"


def read_additions(
    data: DataConfig, taxonomy: Taxonomy, evaluation: Iterable[Split]
) -> tuple[Addition | None, Addition | None]:
    """Return the labelled and the unlabelled texts, without those of the evaluation splits."""
    scored, labelled, unlabelled = list(evaluation), None, None
    if data.augment_limit is not None and not data.augment:
        raise UserError("data.augment_limit takes the first rows of data.augment. Set that too.")
    if data.augment == OUR_MEMES and taxonomy not in (semeval(), semeval(True)):
        raise UserError(
            f"data.augment={OUR_MEMES} has the SemEval techniques, and this data has other "
            "labels. `persuasion augment` writes examples for yours."
        )
    if data.augment and data.augment_limit != 0:
        paths = MEME_FILES if data.augment == OUR_MEMES else [Path(data.augment).expanduser()]
        labelled = _read_addition(paths, data, taxonomy, data.augment_limit, scored)
    if data.unlabelled:
        unlabelled = _read_addition([Path(data.unlabelled).expanduser()], data, None, None, scored)
    return labelled, unlabelled


def with_unjudged(
    train: Split, unlabelled: Addition | None, evaluation: Iterable[Split]
) -> tuple[Split, Addition | None]:
    """Move the training texts in which nothing was judged to the unlabelled ones."""
    if () not in (train.judged or ()):
        return train, unlabelled
    unjudged = train.where(lambda example: example.judged == ()).without_labels()
    if len(unjudged) == len(train):
        raise UserError("No training text was judged for any label. Check `judged`.")
    split = Split.joined([unlabelled.split, unjudged]) if unlabelled else unjudged
    joined = without(Addition(split, "", False, None), evaluation)
    judged = train.where(lambda example: example.judged != ())
    return judged, replace(joined, hash=joined.split.content_hash)


def without(addition: Addition, held_out: Iterable[Split]) -> Addition:
    """Return the addition without copies of held-out texts, and count those as left out."""
    remaining = splits.without_copies(addition.split, held_out)
    left_out = addition.left_out + len(addition.split) - len(remaining)
    return replace(addition, split=remaining, left_out=left_out)


def is_model_written(file: Path | str) -> bool:
    """Return whether `persuasion augment` wrote the file, as its first row shows."""
    path = Path(file).expanduser()
    if path.suffix.lower() != ".jsonl" or not path.is_file():
        return False
    with path.open("rb") as stream:
        return f'"{WRITTEN_BY}":'.encode() in stream.readline(10**6)


def _read_addition(
    paths: list[Path],
    data: DataConfig,
    taxonomy: Taxonomy | None,
    limit: int | None,
    scored: list[Split],
) -> Addition:
    """Read the files as one addition. Without a taxonomy, labels are not read."""
    model_written = len(paths) > 1 or is_model_written(paths[0])  # only ours come as several files
    train = data.train if isinstance(data.train, str) else None
    like_train = train and Path(train).suffixes[-1:] == paths[0].suffixes[-1:]
    layout = replace(data, group_column=None) if like_train and not model_written else None
    labelled = taxonomy is not None
    readings = [
        Reading(
            path,
            taxonomy,
            layout,
            need_labels=labelled,
            skip_labels=not labelled,
            quiet=model_written,
            may_lack_images=True,
        )
        for path in paths
    ]
    try:
        examples = list(chain.from_iterable(reading.examples() for reading in readings))[:limit]
    except UserError as error:
        if layout and (layout.text_column or layout.label_column):
            raise UserError(
                f"{error} It is read as data.train is: give it those columns."
            ) from None
        raise
    if not examples:
        raise UserError(f"{paths[0]} has no examples. Give a file with at least one.")
    fault = next(filter(None, (reading.span_fault for reading in readings)), None)
    split = only_judged(Split.of(examples), taxonomy, paths[0]) if taxonomy else Split.of(examples)
    addition = without(Addition(split, "", model_written, fault), scored)
    return replace(addition, hash=digest([addition.split.content_hash, addition.split.spans]))
