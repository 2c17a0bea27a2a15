"""A submission gets the labels that the model's run gave, or would give, to the same texts."""

from collections.abc import Sequence
from pathlib import Path

from persuasion.base.console import log
from persuasion.base.errors import UserError
from persuasion.config import parts
from persuasion.data.examples import Example
from persuasion.data.translation import Translator, cached
from persuasion.inference.model import Model
from persuasion.runs.folder import Run, singles_of


def translator_of_its_run(
    model: Model, first_examples: Sequence[Example], output_dir: Path
) -> Translator | None:
    """Return the translator with which the model's run read this file, if it is a foreign one.

    Texts that the run has not translated are sent nowhere: the user is asked instead.
    """
    foreign = sum(bool(model.languages.foreign(example.text)) for example in first_examples)
    run, is_foreign = Run.holding(model.folder), 2 * foreign > len(first_examples)
    splits = run.record.splits.values() if run else ()
    if not (run and is_foreign and {one.translation for one in splits} - {"none", "zero-shot"}):
        if foreign and model.reads:
            log.info(
                "The model reads %s, but a submission has labels for foreign texts too, as its "
                "run's files do. To translate them first, add --translate.",
                model.reads,
            )
        return None
    part, *others = (single.record.settings.translate for single in singles_of(run, output_dir))
    failed = {name for split in splits for name in split.untranslated}
    texts = {one.text for one in first_examples if one.text.strip() and one.id not in failed}
    if part.get("_target_") in parts.shipped_targets("translate") and others.count(part) == len(
        others
    ):
        translator: Translator = parts.build(part).into(model.language)
        if texts and len(cached(translator, texts)) == len(texts):
            log.info("Taking its run's translations of these texts.")
            return translator
    raise UserError(
        f"These texts are foreign, and {run.name} translated such files. Add --translate, or "
        "--any-language to label them as they are."
    )
