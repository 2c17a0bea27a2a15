"""What a result says of its data, all of which is known before any training."""

from collections import Counter
from dataclasses import asdict, replace
from typing import Any

from persuasion.base.files import digest
from persuasion.base.git import checkout
from persuasion.config.settings import Settings
from persuasion.corpora.splits import count_copies
from persuasion.data.examples import Split
from persuasion.formats.result import Data, Git, Header, HeldOut, Mixed
from persuasion.pipeline.identity import inputs_hash
from persuasion.pipeline.training_plan import TrainingPlan, Untranslated


def header_of(
    plan: TrainingPlan, held_out: dict[str, Split], failed: Untranslated, sweep: str | None
) -> Header:
    settings = plan.settings
    named = replace(settings, data=replace(settings.data, name=plan.corpus.name))
    git: dict[str, Any] = {"git": Git(**state._asdict())} if (state := checkout()) else {}
    return Header(
        kind="run",
        hash=plan.hash,
        training_key=plan.training_key,
        sweep=sweep,
        objective=settings.objective,
        metric=settings.metric,
        axes=plan.axes,
        data=_data(plan),
        splits=splits_of(plan, held_out, failed),
        settings=Settings.from_dict(named.to_dict()),
        identity=plan.identity,
        **git,
    )


def splits_of(
    plan: TrainingPlan, held_out: dict[str, Split], failed: Untranslated
) -> dict[str, HeldOut]:
    each = held_out.items()
    return {name: _held_out(plan, name, split, failed.get(name, {})) for name, split in each}


def _data(plan: TrainingPlan) -> Data:
    corpus, settings = plan.corpus, plan.settings
    data = Data(
        name=corpus.name,
        hash=plan.identity["data"],
        caveat=corpus.caveat,
        headline=corpus.headline,
        train_examples=len(corpus.train),
        trained_on=list(corpus.trained_on),
        window_size=plan.window_size,
        dropped_copies=corpus.dropped_copies,
        cut=0 if plan.trains_in_windows else len(plan.long_texts(corpus.all_train)),
        languages=list(plan.languages.codes),
        scripts=list(plan.languages.scripts),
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
        sizes = Counter(one.corpus for one in corpus.train)
        each = corpus.about.items()
        data.corpora = {
            name: Mixed(**asdict(one), train_examples=sizes[name]) for name, one in each
        }
        data.left_out = corpus.left_out
    if settings.fold is not None:
        folds = (replace(settings, fold=fold) for fold in range(settings.folds))
        data.folds = [plan.corpora.get(fold).content_hash for fold in folds]
    return data


def _held_out(plan: TrainingPlan, name: str, translated: Split, failed: dict[str, str]) -> HeldOut:
    corpus, split = plan.corpus, plan.corpus.held_out[name]
    long = plan.scored_in_windows(translated)
    blanked = [row for row, one in enumerate(split.ids) if one in failed]
    translation = plan.settings.translate["name"] if plan.translator else "zero-shot"
    cuts = plan.settings.model.windows is False
    refitted = name == "validation" and corpus.folds
    inputs = [inputs_hash(plan.system, plan.styled(translated)), blanked]
    facts = HeldOut(
        examples=len(split),
        language=split.language,
        hash=split.content_hash,
        inputs=digest([*inputs, long, plan.window_size] if long else inputs),
        translation="none" if split.language == corpus.train.language else translation,
        untranslated=failed,
        also_in_train=0 if refitted or corpus.described else count_copies(split, corpus.train),
        in_windows=len(long),
        cut=len(plan.long_texts(translated)) if cuts else 0,
        skipped=len(plan.wordless(split)),
    )
    if refitted:
        facts.folds = list(corpus.folds)
    return facts
