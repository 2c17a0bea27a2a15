"""A gold file and prediction files, matched by id."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from persuasion.base.errors import UserError, some
from persuasion.config.settings import FileLayout
from persuasion.data.examples import Example, Split
from persuasion.data.taxonomy import Taxonomy, semeval
from persuasion.data.text_keys import text_key
from persuasion.data.unjudged import named_labels, only_judged
from persuasion.reading import Reading
from persuasion.reading.labels.naming import Inferred
from persuasion.reading.taxonomies import taxonomy_for

ById = dict[str, Example]


class Matched(NamedTuple):
    """All rows are in the gold file's order."""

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
    """Each of the predictions is a file, or labels the gold texts. `layout` is the gold file's.

    With `partial`, the gold file may have labels for only some of the ids.
    """
    given = taxonomy_choice
    if not isinstance(given, Taxonomy):
        given = taxonomy_for(given, layout.path_separator)
    inferred, needs_text = Inferred(), any(map(callable, predictions))
    first = Reading(gold_file, given or inferred, layout, needs_text, need_labels=True)
    first.as_sheet = None if partial else False
    files = {
        one: _of_predictions(one, given or inferred) for one in predictions if isinstance(one, str)
    }
    for reading in (readings := [first, *files.values()]):
        reading.as_written = True  # offsets count a CR in a cell, as they do in JSON
    splits = [Split.of((gold := _by_id(first)).values())]
    for one in predictions:
        splits.append(
            _like(gold, first, files[one], partial) if isinstance(one, str) else one(splits[0])
        )
    used = set().union(*map(named_labels, splits))
    # A column of zeros names a label too.
    flags = (
        reader.cells.naming(flag)
        for one in readings
        if (reader := one.reader)
        for flag in reader.flags
    )
    taxonomy = given or inferred.taxonomy(used.union(*flags), gold_file)
    # Image techniques that no file uses must not dilute the macro average of the 20.
    if taxonomy_choice is None and used <= set(semeval().labels):
        taxonomy = semeval()
    if layout.group_column and not first.groups:
        raise first.source.error(f"no column {layout.group_column!r}. Check --group-column.")
    by_id = {name: group for (name, _), group in first.groups.items()}
    groups = [by_id[one.id] for one in gold.values()] if first.groups else []
    fault = next(filter(None, (reading.span_fault for reading in readings)), None)
    return Matched(taxonomy, only_judged(splits[0], taxonomy, gold_file), splits[1:], groups, fault)


def _of_predictions(file: str, taxonomy: Taxonomy | Inferred) -> Reading:
    (reading := Reading(file, taxonomy, need_text=False, need_labels=True)).of_predictions = True
    return reading


def _like(gold: ById, gold_reading: Reading, reading: Reading, partial: bool) -> Split:
    # `predict` labels every row, also those that the gold file's reading left out or joined.
    spare, file = gold_reading.spare_ids, gold_reading.path
    try:
        found = _by_id(reading, may_repeat=spare)
    except UserError as error:
        aside = " Those options are for the gold file: give this one `id` and `labels`."
        raise UserError(f"{error}{aside if '_column`' in str(error) else ''}") from None
    if (places := gold_reading.places) and found.keys() >= places.keys():  # empty rows were counted
        renamed = {places.get(name, name): one for name, one in found.items()}
        found = {name: replace(one, id=name) for name, one in renamed.items() if name}
    wrong = {"missing": [one for one in gold if one not in found]}
    wrong["extra"] = [one for one in found if not (partial or one in gold or one in spare)]
    if faults := [f"{kind} ids {some(names)}" for kind, names in wrong.items() if names]:
        fix = "" if wrong["missing"] else " To score only those, add --partial."
        raise reading.source.error(f"{'; '.join(faults)}. It needs just the ids of {file}.{fix}")

    # Without ids, rows are paired by their place, which only their texts can confirm.
    pairs = ((one, found[one.id].text) for one in gold.values() if one.text)
    if differ := [one.id for one, text in pairs if text and text_key(text) != text_key(one.text)]:
        fault = f"its texts differ from those of {file} at {some(differ)}."
        if any(one.reader and one.reader.columns.id is None for one in (gold_reading, reading)):
            raise reading.source.error(
                f"{fault} Put the rows in one order, or give both files ids."
            )
        # A translation or OCR changes a text, but does not make it another row's.
        known = {text_key(one.text) for one in gold.values()}
        if any(text_key(found[one].text) in known for one in differ):
            raise reading.source.error(f"{fault} Give each text the same id in both files.")
        reading.source.note(fault)
    return Split.of(found[one] for one in gold)


def _by_id(reading: Reading, may_repeat: Collection[str] = ()) -> ById:
    if not (examples := reading.examples()):
        raise UserError(f"{reading.path} has no examples. Give a file with at least one.")
    if len(rows := {one.id: one for one in examples}) < len(examples):
        others = (
            one for one in examples if one.id not in may_repeat or one.labels != rows[one.id].labels
        )
        times = Counter(one.id for one in others)
        if repeated := [one for one in times if times[one] > 1 or one in may_repeat]:
            raise UserError(
                f"{reading.path}: repeated ids {some(repeated)}. Give each example one row."
            )
    return rows
