"""What a run says of its data before it trains."""

from collections.abc import Iterator

from persuasion.corpora import profile
from persuasion.data.examples import DESCRIBED
from persuasion.pipeline import leaks, recipes
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.scoring.decisions import is_single


def data_report(plan: TrainingPlan) -> list[str]:
    corpus, long = plan.corpus, {}
    if corpus.name == DESCRIBED:
        return [f"No training texts: {len(corpus.taxonomy)} labels, by their descriptions."]
    scores_in_windows = plan.settings.model.windows is not False
    for name, split in {"train": corpus.all_train, **corpus.held_out}.items():
        whole = plan.trains_in_windows if name == "train" else scores_in_windows
        is_scored = whole and name != "train"
        if count := len(plan.scored_in_windows(split) if is_scored else plan.long_texts(split)):
            how = "read in windows" if whole else "cut at the length limit"
            long[name] = f"{how}: {count:,} ({count / len(split):.1%})"
    notes = (_on_the_recipe, _on_teachers, _on_spans, _on_single_labels)
    return profile.data_report(corpus, long) + [line for note in notes for line in note(plan)]


def _on_the_recipe(plan: TrainingPlan) -> Iterator[str]:
    if "recipe" not in plan.settings.given and plan.settings.recipe.name == "small":
        updates = recipes.paper_updates(plan.settings, plan.corpora)
        yield f"  It takes recipe=small, since recipe=paper would make only {updates} updates."


def _on_teachers(plan: TrainingPlan) -> Iterator[str]:
    if plan.settings.model.teacher and not plan.run.finished:
        fit, every = len(plan.needed("teacher")), len(leaks.all_teachers(plan.settings))
        if fit < every:
            yield (
                f"  {fit} of the teacher's {every} members teach. "
                "The others have seen held-out texts."
            )


def _on_spans(plan: TrainingPlan) -> Iterator[str]:
    if plan.predicts_spans:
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
        leaves = set(plan.corpus.taxonomy.leaves)
        if others := sum(len(leaves.intersection(row)) != 1 for row in plan.corpus.train.gold):
            yield (
                f"Warning: threshold=single gives one label, and {others:,} training examples "
                "have none or several."
            )
