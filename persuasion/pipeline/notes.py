"""This module words what a run says of its data before it trains."""

from collections.abc import Iterator

from persuasion.base.console import pluralize
from persuasion.config.settings import Settings
from persuasion.corpora import profile
from persuasion.data.examples import DESCRIBED
from persuasion.pipeline import few_texts, leaks, recipes
from persuasion.pipeline.run_data import RunData
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.scoring.decisions import is_single


def data_report(plan: TrainingPlan) -> list[str]:
    """Return the lines that describe the run's data, and what the run will make of it."""
    corpus = plan.corpus
    if corpus.name == DESCRIBED:
        return [f"No training texts: {len(corpus.taxonomy)} labels, by their descriptions."]
    notes = (_on_the_recipe, _on_validation, _on_teachers, _on_spans, _on_single_labels)
    lines = profile.data_report(corpus, dict(_on_long_texts(plan.data)))
    return lines + [line for note in notes for line in note(plan)]


def _on_long_texts(data: RunData) -> Iterator[tuple[str, str]]:
    for name, split in {"train": data.corpus.all_train, **data.corpus.held_out}.items():
        is_read_whole = data.trains_in_windows if name == "train" else data.scores_in_windows
        is_windowed = is_read_whole and name != "train"
        if count := len(data.windowed_texts(split) if is_windowed else data.long_texts(split)):
            treatment = "read in windows" if is_read_whole else "cut at the length limit"
            yield name, f"{treatment}: {count:,} ({count / len(split):.1%})"


def _on_the_recipe(plan: TrainingPlan) -> Iterator[str]:
    settings, corpus = plan.settings, plan.corpus
    if "recipe" in settings.given:
        return
    if settings.recipe.name == "small":
        updates = recipes.paper_updates(settings, plan.corpora)
        yield f"  It takes recipe=small, since recipe=paper would make only {updates} updates."
    elif method := few_texts.METHODS.get(recipe := settings.recipe.name):
        size = few_texts.texts_per_label(settings, plan.corpora)
        yield f"  With about {size:.0f} texts a label, it takes recipe={recipe}: {method}."
    if settings.refit and "refit" not in settings.given:
        yield (
            f"  It takes folds={settings.folds} refit=true, so validation costs it no text. "
            "Give other runs the same, to rank them beside it."
        )
        if not settings.data.test and "test" in corpus.evaluation:
            texts = pluralize(len(corpus.evaluation["test"]), "text")
            yield f"  The test is {texts} cut from your file. To train on all, add data.test=none."


def _on_validation(plan: TrainingPlan) -> Iterator[str]:
    settings, texts = plan.settings, len(plan.corpus.validation)
    if settings.fold is not None or settings.refit:
        return
    is_cut = settings.data.train and not (settings.data.validation or settings.limit)
    if settings.folds != Settings.folds:
        yield f"  folds={settings.folds} alone does not cross-validate. Add fold=all or refit=true."
    elif is_cut and texts < few_texts.FEWEST_TO_CHOOSE_ON:
        yield (
            f"  Validation has only {pluralize(texts, 'text')}, so it chooses and ranks by chance. "
            "To validate on all, add folds=3 refit=true."
        )


def _on_teachers(plan: TrainingPlan) -> Iterator[str]:
    if plan.settings.model.teacher and not plan.run.finished:
        teaching, members = len(plan.needed("teacher")), len(leaks.all_teachers(plan.settings))
        if teaching < members:
            yield (
                f"  {teaching} of the teacher's {members} members teach. "
                "The others have seen held-out texts."
            )


def _on_spans(plan: TrainingPlan) -> Iterator[str]:
    if plan.data.predicts_spans:
        marked = [spans for spans in plan.corpus.all_train.spans or () if spans]
        yield f"  {sum(map(len, marked)):,} spans in {len(marked):,} training texts."
        if not plan.corpus.validation.span_labels:
            yield "  Validation has no spans, so the span threshold is not tuned."
    elif plan.system.learns_spans:
        yield "  No training text has a span, so its evidence will be by leaving out words."
    elif plan.corpus.train.spans:
        yield "  The data has spans, which only head=evidence learns."


def _on_single_labels(plan: TrainingPlan) -> Iterator[str]:
    if is_single(plan.settings.threshold):
        if "threshold" not in plan.settings.given:
            yield "  Each text has one label, so it takes threshold=single: the likeliest."
        leaves = set(plan.corpus.taxonomy.leaves)
        if misfits := sum(len(leaves.intersection(row)) != 1 for row in plan.corpus.train.gold):
            yield (
                f"Warning: threshold=single gives one label, and {misfits:,} training examples "
                "have none or several."
            )
