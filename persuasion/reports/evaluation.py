"""An evaluation scores predictions against gold labels, with intervals, as JSON or as text."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from persuasion.base.console import log, one_line, plain_table, pluralize
from persuasion.base.errors import NO_ANSWER, UserError, first_few
from persuasion.data.examples import Example, Split
from persuasion.reading.label_files import Matched
from persuasion.scoring import differences, intervals, spans
from persuasion.scoring.confusions import MOST_PAIRS, confusions
from persuasion.scoring.metrics import all_metrics, by_group, judged_labels
from persuasion.scoring.objective import HF1, OBJECTIVES, objective_of, title_of

if TYPE_CHECKING:
    from persuasion.inference.model import Model


def predict_split(model: "Model", name: str, any_language: bool, gold: Split) -> Split:
    """Return the model's labels for the gold texts, with spans if both sides have them."""
    from persuasion.inference.labelling import Omissions, label_stream
    from persuasion.inference.model import Options

    options = Options(bool(gold.spans and model.decision.has_spans), None, any_language)
    omissions = Omissions()
    labelled = list(omissions.counting(label_stream(model, iter(gold), options)))
    if ids := [example.id for example, prediction in labelled if prediction.is_unanswered]:
        raise UserError(f"{name} has {NO_ANSWER} for {first_few(ids)}. Try again, or remove those.")
    for line in omissions.lines():
        log.info(line)
    return Split.of(
        Example(example.id, example.text, tuple(prediction.labels), tuple(prediction.spans or ()))
        for example, prediction in labelled
    )


def without_training_texts(matched: Matched, model: "Model", name: str) -> Matched:
    """Leave out the texts that the model has learnt from, which would flatter it."""
    from persuasion.analysis.lineage import learnt_hashes
    from persuasion.formats.sketch import hash_of
    from persuasion.inference.model import NO_RECORD

    hashes, training_hashes = list(map(hash_of, matched.gold.keys)), learnt_hashes(model)
    rows = [row for row, text_hash in enumerate(hashes) if text_hash not in training_hashes]
    if not rows:
        raise UserError(
            f"{name} has learnt from all of these texts. Give others. To score its fit to them, "
            "predict into a file, and give -p that file."
        )
    if left_out := len(hashes) - len(rows):
        log.info("Leaving out %s that %s has learnt from.", pluralize(left_out, "text"), name)
    if model.seen is None:
        log.warning("Warning: %s", NO_RECORD)
    elif tuned := sum(hashes[row] in model.seen.validated for row in rows):
        log.warning("Warning: %s was tuned on %d of these texts, which flatters it.", name, tuned)
    return matched._replace(
        gold=matched.gold.take(rows),
        predictions=[split.take(rows) for split in matched.predictions],
        groups=[matched.groups[row] for row in rows] if matched.groups else [],
    )


def figures_of(matched: Matched, names: Sequence[str], metric: dict[str, Any]) -> dict[str, Any]:
    """Score the first predictions, and test them against the second if there are two."""
    objective, by_spans = objective_of(metric), metric["name"] == spans.SPAN_F1
    taxonomy = matched.taxonomy
    gold = matched.gold.gold_matrix(taxonomy)
    predictions = [taxonomy.encode(split.gold) for split in matched.predictions]
    figures = all_metrics(taxonomy, gold, predictions[0])
    figures["metric"] = metric["name"]
    figures["leaves"] = len(judged_labels(figures).keys() & taxonomy.leaves)
    for measure in dict.fromkeys([HF1, OBJECTIVES["micro_f1"], objective]):
        value, *ends = intervals.interval(measure, taxonomy, gold, predictions[0])
        figures |= {measure.name: value, f"{measure.name}_interval": ends}
    figures["confusions"] = [
        _confusion(pair, matched.gold) for pair in confusions(taxonomy, gold, predictions[0])
    ]
    if tallies := _span_tallies(matched, names, by_spans):
        figures |= intervals.span_metrics(tallies[0])

    for group, rows in by_group(matched.groups).items():
        if by_spans:
            tally = tallies[0][rows]
            value = float(spans.f1_of(tally.sum(axis=0)))
            estimate = intervals.estimate(value, intervals.resampled_spans([tally]))
        else:
            estimate = intervals.interval(objective, taxonomy, gold[rows], predictions[0][rows])
        figures.setdefault("groups", {})[group] = {"examples": len(rows), **estimate._asdict()}
    if len(predictions) > 1:
        if by_spans:
            scored = differences.scored_spans(tallies)
        else:
            scored = differences.scored_labels(objective, taxonomy, gold, predictions)
        figures["comparison"] = differences.difference(scored)._asdict()
    return figures


def _confusion(pair: Any, gold: Split) -> dict[str, Any]:
    examples = [{"id": example.id, "text": example.text} for example in gold.take(pair.rows[:3])]
    counts = {"texts": len(pair.rows), "share": pair.share}
    return {"gold": pair.gold, "predicted": pair.predicted, **counts, "examples": examples}


def _span_tallies(matched: Matched, names: Sequence[str], needed: bool) -> list[spans.SpanTally]:
    """Return a tally for each set of predictions, up to the first that has no spans."""
    gold_spans, tallies = matched.gold.spans, []
    for name, split in zip(names, matched.predictions, strict=True):
        if gold_spans and (split.spans or not any(split.gold)):
            predicted_spans = split.spans or [()] * len(split)
            tallies.append(spans.tally_of(matched.gold, predicted_spans, matched.taxonomy))
        elif needed:
            fault = f"{name if gold_spans else 'The gold file'} has no spans, which span F1 needs."
            raise UserError(matched.span_fault or fault)
        else:
            break
    if tallies and matched.span_fault:
        raise UserError(matched.span_fault)
    return tallies


def as_text(figures: dict[str, Any]) -> str:
    """Return the figures as tables and a summary, whose last line is the organisers' scorer's."""
    return "\n\n".join([*_tables(figures), "\n".join(_summary(figures))])


def _tables(figures: dict[str, Any]) -> Iterator[str]:
    def cells(scores: dict[str, float]) -> list[str]:
        return [f"{scores[key]:.3f}" for key in ("precision", "recall", "f1")]

    rows = [
        [label, str(scores["gold"]), str(scores["predicted"]), *cells(scores)]
        for label, scores in judged_labels(figures).items()
    ]
    yield plain_table(["label", "gold", "predicted", "P", "R", "F1"], rows)
    levels = [*map(str, range(1, len(figures["levels"]))), "leaves"]
    rows = [[name, *cells(scores)] for name, scores in zip(levels, figures["levels"], strict=True)]
    yield plain_table(["level", "P", "R", "F1"], rows)
    if pairs := figures["confusions"][:MOST_PAIRS]:
        rows = []
        for pair in pairs:
            example = one_line("{id} {text}".format(**pair["examples"][0]), 60)
            rows.append([pair["gold"], pair["predicted"], str(pair["texts"]), example])
        yield plain_table(["missed", "given instead", "texts", "such as"], rows)
    if groups := figures.get("groups"):
        templates = ("{examples}", "{value:.3f}", "{low:.3f} to {high:.3f}")
        rows = [
            [repr(name), *(template.format(**group) for template in templates)]
            for name, group in groups.items()
        ]
        yield plain_table(["group", "examples", title_of(figures["metric"]), "95% interval"], rows)


def _summary(figures: dict[str, Any]) -> Iterator[str]:
    def interval(name: str) -> str:
        return "95% bootstrap interval {:.3f} to {:.3f}".format(*figures[f"{name}_interval"])

    metric, title = figures["metric"], title_of(figures["metric"])
    yield "Leaves: micro-F1 {micro_f1:.5f}, macro-F1 {macro_f1:.5f} (over {leaves})".format(
        **figures
    )
    yield f"Micro-F1: {interval('micro_f1')}"
    yield f"hF1 on {figures['examples']} examples: {interval('hF1')}"
    if spans.SPAN_F1 in figures:
        scores = "P {span_precision:.5f}, R {span_recall:.5f}, F1 {span_f1:.5f}".format(**figures)
        yield f"Spans: {scores}; {interval(spans.SPAN_F1)}"
    if metric not in ("hF1", "micro_f1", spans.SPAN_F1):
        yield f"{title} {figures[metric]:.5f}: {interval(metric)}"
    if comparison := figures.get("comparison"):
        change = "{value:+.3f} ({low:+.3f} to {high:+.3f}), paired test p = {p:.3f}"
        yield f"{title} less that of the other file: {change.format(**comparison)}"
    yield "f1_h={hF1:.5f}\tprec_h={hP:.5f}\trec_h={hR:.5f}".format(**figures)
