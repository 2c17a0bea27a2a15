"""This module gives a submission the labels that the model's run would give to the same texts."""

from collections.abc import Sequence
from pathlib import Path

from persuasion.base.console import log
from persuasion.base.errors import UserError
from persuasion.config import parts
from persuasion.data.examples import Example
from persuasion.data.translation import Translator, cached
from persuasion.inference.model import Model
from persuasion.runs.folder import Run
from persuasion.runs.listing import singles_of


def translator_of_its_run(
    model: Model, first_examples: Sequence[Example], output_dir: Path
) -> Translator | None:
    """Return the translator with which the model's run read this file, if it is a foreign one.

    Texts that the run has not translated are sent nowhere: the user is asked instead.
    """
    foreign = {example.text for example in first_examples if model.languages.foreign(example.text)}
    run = Run.holding(model.folder)
    splits = run.record.splits.values() if run else ()
    if run and foreign and {split.translation for split in splits} - {"none", "zero-shot"}:
        failed = {name for split in splits for name in split.untranslated}
        texts = {
            example.text
            for example in first_examples
            if example.text.strip() and example.id not in failed
        }
        translator = _translator(run, model, output_dir)
        translated = len(cached(translator, texts)) if translator else 0
        if texts and translated == len(texts):
            log.info("Taking its run's translations of these texts.")
            return translator
        if translated or 2 * len(foreign) > len(texts):
            raise UserError(
                f"{len(foreign):,} of these texts are foreign, and {run.name} translated such "
                "files. Give each language its own file, and add --translate for the foreign ones; "
                "or add --any-language to label them as they are."
            )
    if foreign and model.reads:
        log.info(
            "The model reads %s, but a submission has labels for foreign texts too. They are "
            "labelled as they are. To translate them first, add --translate.",
            model.reads,
        )
    return None


def _translator(run: Run, model: Model, output_dir: Path) -> Translator | None:
    part, *other_parts = (
        single.record.settings.translate for single in singles_of(run, output_dir)
    )
    is_shipped = part.get("_target_") in parts.shipped_targets("translate")
    is_shared = other_parts.count(part) == len(other_parts)
    return parts.build(part).into(model.language) if is_shipped and is_shared else None
