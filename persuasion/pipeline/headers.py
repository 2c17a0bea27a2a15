"""This module gathers what a result says of its data, all of which is known before training."""

from collections import Counter
from dataclasses import asdict, replace
from typing import Any

from persuasion.base.files import digest
from persuasion.base.git import current_checkout
from persuasion.config.settings import Settings
from persuasion.corpora.splits import count_copies
from persuasion.formats.result import Data, Git, Header, HeldOut, Mixed
from persuasion.pipeline.few_texts import texts_per_label
from persuasion.pipeline.identity import inputs_hash
from persuasion.pipeline.run_data import PreparedSplit, RunData
from persuasion.pipeline.training_plan import TrainingPlan


def header_of(plan: TrainingPlan, held_out: dict[str, PreparedSplit], sweep: str | None) -> Header:
    """Return the part of a run's result that is known before it trains."""
    settings = plan.settings
    with_data_name = replace(settings, data=replace(settings.data, name=plan.corpus.name))
    git: dict[str, Any] = {"git": Git(**state._asdict())} if (state := current_checkout()) else {}
    return Header(
        kind="run",
        hash=plan.hash,
        training_key=plan.training_key,
        sweep=sweep,
        objective=settings.objective,
        metric=settings.metric,
        axes=plan.axes,
        data=_data(plan),
        splits=splits_of(plan.data, held_out),
        settings=Settings.from_dict(with_data_name.to_dict()),
        identity=plan.identity,
        **git,
    )


def splits_of(data: RunData, held_out: dict[str, PreparedSplit]) -> dict[str, HeldOut]:
    """Return what a result says of each held-out split."""
    return {name: _held_out(data, name, prepared) for name, prepared in held_out.items()}


def _data(plan: TrainingPlan) -> Data:
    corpus, settings = plan.corpus, plan.settings
    data = Data(
        name=corpus.name,
        hash=plan.identity["data"],
        caveat=corpus.caveat,
        headline=corpus.headline,
        train_examples=len(corpus.train),
        trained_on=list(corpus.trained_on),
        texts_per_label=round(texts_per_label(settings, plan.corpora), 1),
        window_size=plan.data.window_size,
        dropped_copies=corpus.dropped_copies,
        cut=0 if plan.data.trains_in_windows else len(plan.data.long_texts(corpus.all_train)),
        languages=list(plan.data.languages.codes),
        scripts=list(plan.data.languages.scripts),
        written_breaks=corpus.train.written_breaks,
    )
    if plan.needed("start") and settings.model.start_unchecked:
        data.start_unchecked = True
    if corpus.described:
        data.described = True
    if corpus.added:
        data.added_examples = len(corpus.added.split)
        data.added_by_a_model = corpus.added.model_written
    if corpus.about:
        sizes = Counter(example.corpus for example in corpus.train)
        data.corpora = {
            name: Mixed(**asdict(info), train_examples=sizes[name])
            for name, info in corpus.about.items()
        }
        data.left_out = corpus.left_out
    if settings.fold is not None:
        folds = (replace(settings, fold=fold) for fold in range(settings.folds))
        data.folds = [plan.corpora.get(fold).content_hash for fold in folds]
    return data


def _held_out(data: RunData, name: str, prepared: PreparedSplit) -> HeldOut:
    corpus, split = data.corpus, data.corpus.held_out[name]
    windowed = data.windowed_texts(prepared.examples)
    blanked = [row for row, text_id in enumerate(split.ids) if text_id in prepared.untranslated]
    translation = data.settings.translate["name"] if data.translator else "zero-shot"
    is_refitted = name == "validation" and corpus.folds
    inputs = [inputs_hash(data.system, data.styled(prepared.examples)), blanked]
    facts = HeldOut(
        examples=len(split),
        language=split.language,
        hash=split.content_hash,
        inputs=digest([*inputs, windowed, data.window_size] if windowed else inputs),
        translation="none" if split.language == corpus.train.language else translation,
        untranslated=prepared.untranslated,
        also_in_train=0 if is_refitted or corpus.described else count_copies(split, corpus.train),
        in_windows=len(windowed),
        cut=0 if data.scores_in_windows else len(data.long_texts(prepared.examples)),
        skipped=len(data.wordless_rows(split)),
    )
    if is_refitted:
        facts.folds = list(corpus.folds)
    return facts
