"""Score a prediction file or a model. The flags and the last line are the organisers' scorer's.

persuasion evaluate -g gold.json -p predictions.json
persuasion evaluate -g gold.json -p predictions.json --compare other.json
persuasion evaluate -g sheet.csv -p MODEL --partial
"""

import argparse
import json
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from persuasion.base import console
from persuasion.base.errors import NO_ANSWER, UserError, some
from persuasion.cli import arguments
from persuasion.config import parts
from persuasion.data.examples import Example, Split
from persuasion.reading.label_files import Matched, read_matched
from persuasion.scoring import spans
from persuasion.scoring.confusions import MOST_PAIRS, confusions
from persuasion.scoring.intervals import (
    Draws,
    difference,
    estimate,
    interval,
    resampled,
    resampled_spans,
    span_metrics,
)
from persuasion.scoring.metrics import all_metrics, by_group, judged_labels
from persuasion.scoring.objective import HF1, OBJECTIVES, objective_of, title_of

if TYPE_CHECKING:
    from persuasion.inference.model import Model


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("evaluate", __doc__)
    parser.add_argument("-g", "--gold_file_path", "--gold", required=True, metavar="GOLD")
    parser.add_argument(
        "-p",
        "--pred_file_path",
        "--pred",
        "--model",
        required=True,
        metavar="PRED",
        help="a prediction file, or a model",
    )
    parser.add_argument(
        "--compare", metavar="OTHER", help="a second file or model, for a paired test"
    )
    parser.add_argument("--partial", action="store_true", help="GOLD has labels for only some ids")
    parser.add_argument("--taxonomy", help="a file, a run, or `infer`; default: the task's")
    parser.add_argument("--metric", default="hF1", help="for the interval, --compare and groups")
    arguments.add_config_dir(parser)
    arguments.add_any_language(parser)
    arguments.add_model(parser)
    parser.add_argument("--json", action="store_true", help="print all figures as JSON instead")
    arguments.add_layout(parser, "reading GOLD")
    options = parser.parse_args(argv)
    with console.command():
        found = _evaluate(options)
        print(json.dumps(found, indent=2) if options.json else _as_text(found))


def _evaluate(options: argparse.Namespace) -> dict[str, Any]:
    metric = parts.configured("metric", options.metric, options.config_dir)
    objective, by_spans = objective_of(metric), metric["name"] == spans.SPAN_F1
    files = [options.pred_file_path, *filter(None, [options.compare])]
    layout = arguments.layout_of(options)
    models = {name: arguments.model_of(options, name) for name in files if _is_a_model(name)}
    if len(taxonomies := {model.taxonomy for model in models.values()}) > 1:
        raise UserError("These models have different labels. Evaluate them one at a time.")
    if options.threshold and not models:
        raise UserError("--threshold is for a model. A prediction file has its labels already.")
    choice = taxonomies.pop() if models else arguments.taxonomy_of(options)
    each = [
        partial(_predicted, models[one], one, options) if one in models else one for one in files
    ]
    matched = read_matched(options.gold_file_path, each, choice, layout, options.partial)
    for name, model in models.items():
        matched = _without_its_own_texts(matched, model, name)
    taxonomy = matched.taxonomy
    gold = matched.gold.gold_matrix(taxonomy)
    predictions = [taxonomy.encode(one.gold) for one in matched.predictions]
    found = all_metrics(taxonomy, gold, predictions[0])
    found |= {
        "metric": metric["name"],
        "leaves": len(judged_labels(found).keys() & taxonomy.leaves),
    }
    for one in dict.fromkeys([HF1, OBJECTIVES["micro_f1"], objective]):
        value, *ends = interval(one, taxonomy, gold, predictions[0])
        found |= {one.name: value, f"{one.name}_interval": ends}
    found["confusions"] = [
        {"gold": one.gold, "predicted": one.predicted, "texts": len(one.rows), "share": one.share}
        | {"examples": [{"id": e.id, "text": e.text} for e in matched.gold.take(one.rows[:3])]}
        for one in confusions(taxonomy, gold, predictions[0])
    ]
    if tallies := _span_tallies(matched, files, by_spans):
        found |= span_metrics(tallies[0])

    def scored(rows: Any, count: int) -> tuple[list[float], Draws]:
        if by_spans:
            own = [tally[rows] for tally in tallies[:count]]
            return [float(spans.f1_of(one.sum(axis=0))) for one in own], resampled_spans(own)
        given = [one[rows] for one in predictions[:count]]
        values = [objective.measure(taxonomy, gold[rows], one) for one in given]
        return values, resampled(objective, taxonomy, gold[rows], given)

    for name, rows in by_group(matched.groups).items():
        (value,), draws = scored(rows, 1)
        found.setdefault("groups", {})[name] = {
            "examples": len(rows),
            **estimate(value, draws)._asdict(),
        }
    if options.compare:
        change, p_value = difference(*scored(slice(None), 2))
        found["comparison"] = {**change._asdict(), "p": p_value}
    return found


def _is_a_model(name: str) -> bool:
    """A name with a file's ending is taken for a file, also if there is none."""
    path = Path(name).expanduser()
    is_a_file = name == "-" or path.exists() or re.fullmatch(r"\.[a-z]{2,7}", path.suffix.lower())
    return path.is_dir() or not is_a_file


def _without_its_own_texts(matched: Matched, model: "Model", name: str) -> Matched:
    """Leave out the texts that the model has learnt from, which would flatter it."""
    from persuasion.analysis.lineage import learnt_by
    from persuasion.formats.sketch import hash_of
    from persuasion.inference.model import NO_RECORD

    hashes, learnt = list(map(hash_of, matched.gold.keys)), learnt_by(model)
    if not (rows := [row for row, one in enumerate(hashes) if one not in learnt]):
        raise UserError(
            f"{name} has learnt from all of these texts. Give others. To score its fit to them, "
            "predict into a file, and give -p that file."
        )
    if left_out := len(hashes) - len(rows):
        console.log.info(
            "Leaving out %s that %s has learnt from.", console.counted(left_out, "text"), name
        )
    if model.seen is None:
        console.log.warning("Warning: %s", NO_RECORD)
    elif tuned := sum(hashes[row] in model.seen.validated for row in rows):
        console.log.warning(
            "Warning: %s was tuned on %d of these texts, which flatters it.", name, tuned
        )
    return matched._replace(
        gold=matched.gold.take(rows),
        predictions=[one.take(rows) for one in matched.predictions],
        groups=[matched.groups[row] for row in rows] if matched.groups else [],
    )


def _predicted(model: "Model", name: str, options: argparse.Namespace, gold: Split) -> Split:
    from persuasion.inference.labelling import Omissions, label_stream
    from persuasion.inference.model import Options

    how = Options(bool(gold.spans and model.decision.has_spans), None, options.any_language)
    labelled = list((omissions := Omissions()).counting(label_stream(model, iter(gold), how)))
    if lacking := [one.id for one, said in labelled if said.is_unanswered]:
        raise UserError(f"{name} has {NO_ANSWER} for {some(lacking)}. Try again, or remove those.")
    found = Split.of(
        Example(one.id, one.text, tuple(said.labels), tuple(said.spans or ()))
        for one, said in labelled
    )
    for line in omissions.lines():
        console.log.info(line)
    return found


def _span_tallies(matched: Matched, files: list[str], needed: bool) -> list[spans.SpanTally]:
    """One for each prediction file, as far as they have spans."""
    gold, tallies = matched.gold.spans, []
    for file, split in zip(files, matched.predictions, strict=True):
        if gold and (split.spans or not any(split.gold)):
            given = split.spans or [()] * len(split)
            tallies.append(spans.tally_of(matched.gold, given, matched.taxonomy))
        elif needed:
            fault = f"{file if gold else 'The gold file'} has no spans, which span F1 needs."
            raise UserError(matched.span_fault or fault)
        else:
            break
    if tallies and matched.span_fault:
        raise UserError(matched.span_fault)
    return tallies


def _as_text(found: dict[str, Any]) -> str:
    def figures(scores: dict[str, float]) -> list[str]:
        return [f"{scores[key]:.3f}" for key in ("precision", "recall", "f1")]

    labels = [
        [name, str(scores["gold"]), str(scores["predicted"]), *figures(scores)]
        for name, scores in judged_labels(found).items()
    ]
    names = [*map(str, range(1, len(found["levels"]))), "leaves"]
    levels = [[name, *figures(scores)] for name, scores in zip(names, found["levels"], strict=True)]
    lines = [
        console.plain_table(["label", "gold", "predicted", "P", "R", "F1"], labels) + "\n",
        console.plain_table(["level", "P", "R", "F1"], levels) + "\n",
        f"Leaves: micro-F1 {found['micro_f1']:.5f}, macro-F1 {found['macro_f1']:.5f} "
        f"(over {found['leaves']})",
        "Micro-F1: 95% bootstrap interval {:.3f} to {:.3f}".format(*found["micro_f1_interval"]),
        "hF1 on {} examples: 95% bootstrap interval {:.3f} to {:.3f}".format(
            found["examples"], *found["hF1_interval"]
        ),
    ]
    title = title_of(metric := found["metric"])
    if spans.SPAN_F1 in found:
        lines.append(
            "Spans: P {span_precision:.5f}, R {span_recall:.5f}, F1 {span_f1:.5f}; ".format(**found)
            + "95% bootstrap interval {:.3f} to {:.3f}".format(*found["span_f1_interval"])
        )
    if metric not in ("hF1", "micro_f1", spans.SPAN_F1):
        low, high = found[f"{metric}_interval"]
        lines.append(f"{title} {found[metric]:.5f}: 95% bootstrap interval {low:.3f} to {high:.3f}")
    if groups := found.get("groups"):
        rows = [
            [repr(name), *"{examples};{value:.3f};{low:.3f} to {high:.3f}".format(**one).split(";")]
            for name, one in groups.items()
        ]
        lines.insert(
            2, console.plain_table(["group", "examples", title, "95% interval"], rows) + "\n"
        )
    if confused := found["confusions"][:MOST_PAIRS]:
        rows = [
            [
                one["gold"],
                one["predicted"],
                str(one["texts"]),
                console.one_line("{id} {text}".format(**one["examples"][0]), 60),
            ]
            for one in confused
        ]
        lines.insert(
            2, console.plain_table(["missed", "given instead", "texts", "such as"], rows) + "\n"
        )
    if "comparison" in found:
        lines.append(
            "{title} less that of the other file: {value:+.3f} ({low:+.3f} to {high:+.3f}), "
            "paired bootstrap p = {p:.3f}".format(title=title, **found["comparison"])
        )
    lines.append(f"f1_h={found['hF1']:.5f}\tprec_h={found['hP']:.5f}\trec_h={found['hR']:.5f}")
    return "\n".join(lines)


if __name__ == "__main__":
    main()
