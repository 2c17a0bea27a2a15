"""This module matches a gold file and prediction files by their ids."""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from persuasion.base.errors import UserError, first_few
from persuasion.config.file_layout import FileLayout
from persuasion.data.examples import Example, Split
from persuasion.data.taxonomy import Taxonomy, semeval
from persuasion.data.text_keys import text_key
from persuasion.data.unjudged import named_labels, only_judged
from persuasion.reading.file_reader import Reading
from persuasion.reading.labels.naming import Inferred
from persuasion.reading.taxonomies import taxonomy_for

ById = dict[str, Example]


class Matched(NamedTuple):
    """A match has the gold examples and each system's predictions, in the gold file's order."""

    taxonomy: Taxonomy
    gold: Split
    predictions: list[Split]
    groups: list[str]
    span_fault: str | None


def read_matched(
    gold_file: str,
    predictions: Sequence[str | Callable[[Split], Split]],
    taxonomy_choice: Taxonomy | str | None,
    layout: FileLayout,
    partial: bool = False,
) -> Matched:
    """Read a gold file with its `layout`, and predictions for the same ids.

    Each prediction is a file, or a function that labels the gold texts. With `partial`, the gold
    file may have labels for only some of the ids.
    """
    taxonomy = taxonomy_choice
    if not isinstance(taxonomy, Taxonomy):
        taxonomy = taxonomy_for(taxonomy, layout.path_separator)
    inferred = Inferred()
    # As written, since offsets count a CR in a cell as they do in JSON.
    reading_of = functools.partial(
        Reading, taxonomy=taxonomy or inferred, need_labels=True, as_written=True
    )
    need_text, as_sheet = any(map(callable, predictions)), None if partial else False
    gold_reading = reading_of(gold_file, layout=layout, need_text=need_text, as_sheet=as_sheet)
    gold = _by_id(gold_reading)
    readings, splits = [gold_reading], [Split.of(gold.values())]
    for prediction in predictions:
        if isinstance(prediction, str):
            readings.append(reading_of(prediction, need_text=False, of_predictions=True))
            splits.append(_in_gold_order(gold, gold_reading, readings[-1], partial))
        else:
            splits.append(prediction(splits[0]))
    used = set().union(*map(named_labels, splits))
    # A column of zeros names a label too.
    readers = filter(None, (reading.reader for reading in readings))
    flags = (reader.cells.naming(flag) for reader in readers for flag in reader.flags)
    taxonomy = taxonomy or inferred.taxonomy(used.union(*flags), gold_file)
    # Image techniques that no file uses must not dilute the macro average of the 20.
    if taxonomy_choice is None and used <= set(semeval().labels):
        taxonomy = semeval()
    if layout.group_column and not gold_reading.groups:
        raise gold_reading.source.error(f"no column {layout.group_column!r}. Check --group-column.")
    group_by_id = {row_id: group for (row_id, _), group in gold_reading.groups.items()}
    groups = [group_by_id[row_id] for row_id in gold] if group_by_id else []
    fault = next(filter(None, (reading.span_fault for reading in readings)), None)
    return Matched(taxonomy, only_judged(splits[0], taxonomy, gold_file), splits[1:], groups, fault)


def _in_gold_order(gold: ById, gold_reading: Reading, reading: Reading, partial: bool) -> Split:
    # `predict` labels every row, also those that the gold file's reading left out or joined.
    spare_ids, file = gold_reading.spare_ids, gold_reading.path
    try:
        predicted = _by_id(reading, may_repeat=spare_ids)
    except UserError as error:
        aside = " Those options are for the gold file: give this one `id` and `labels`."
        raise UserError(f"{error}{aside if '_column`' in str(error) else ''}") from None
    places = gold_reading.places
    if places and predicted.keys() >= places.keys():  # empty rows were counted
        renamed = {places.get(row_id, row_id): example for row_id, example in predicted.items()}
        predicted = {row_id: replace(renamed[row_id], id=row_id) for row_id in renamed if row_id}
    missing = [row_id for row_id in gold if row_id not in predicted]
    extra = [row_id for row_id in predicted if row_id not in gold and row_id not in spare_ids]
    wrong_ids = {"missing": missing, "extra": [] if partial else extra}
    if faults := [f"{kind} ids {first_few(ids)}" for kind, ids in wrong_ids.items() if ids]:
        fix = "" if missing else " To score only those, add --partial."
        raise reading.source.error(f"{'; '.join(faults)}. It needs just the ids of {file}.{fix}")

    # Without ids, rows are paired by their place, which only their texts can confirm.
    pairs = ((row_id, gold[row_id].text, predicted[row_id].text) for row_id in gold)
    differing_ids = [row_id for row_id, *texts in pairs if _differ(*texts)]
    if differing_ids:
        fault = f"its texts differ from those of {file} at {first_few(differing_ids)}."
        readers = (gold_reading.reader, reading.reader)
        if any(reader and reader.columns.id is None for reader in readers):
            raise reading.source.error(
                f"{fault} Put the rows in one order, or give both files ids."
            )
        # A translation or OCR changes a text, but does not make it another row's.
        gold_keys = {text_key(example.text) for example in gold.values()}
        if any(text_key(predicted[row_id].text) in gold_keys for row_id in differing_ids):
            raise reading.source.error(f"{fault} Give each text the same id in both files.")
        reading.source.note(fault)
    return Split.of(predicted[row_id] for row_id in gold)


def _differ(text: str, other_text: str) -> bool:
    return bool(text and other_text) and text_key(text) != text_key(other_text)


def _by_id(reading: Reading, may_repeat: Collection[str] = ()) -> ById:
    if not (examples := reading.examples()):
        raise UserError(f"{reading.path} has no examples. Give a file with at least one.")
    if len(by_id := {example.id: example for example in examples}) < len(examples):
        suspects = (
            example
            for example in examples
            if example.id not in may_repeat or example.labels != by_id[example.id].labels
        )
        times = Counter(example.id for example in suspects)
        if repeated := [row_id for row_id in times if times[row_id] > 1 or row_id in may_repeat]:
            raise UserError(
                f"{reading.path}: repeated ids {first_few(repeated)}. Give each example one row."
            )
    return by_id
