"""Rank the examples that are most worth a person's time, as a CSV.

persuasion review RUN                  training examples that are likely mislabelled (needs folds)
persuasion review RUN unlabelled.csv   the texts to label next
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.base.outputs import output_file, refuse_inputs
from persuasion.cli import arguments
from persuasion.corpora.mixture import entries
from persuasion.data.examples import Split
from persuasion.data.record_writers import write_records
from persuasion.data.text_keys import text_key
from persuasion.inference.labelling import Omissions, label_stream
from persuasion.inference.model import Options
from persuasion.pipeline.out_of_fold import out_of_fold
from persuasion.reading import read_examples
from persuasion.runs.folder import Run
from persuasion.scoring import uncertainty
from persuasion.sweeps import lookup

Ranked = list[dict[str, Any]]


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("review", __doc__)
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("file", metavar="FILE", nargs="?")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("review.csv"), help="default: review.csv"
    )
    arguments.add_overwrite(parser)
    arguments.add_any_language(parser)
    parser.add_argument("--top", type=arguments.count, metavar="N", help="default: all")
    arguments.add_runs(parser)
    arguments.add_trust(parser)
    arguments.add_layout(parser, "reading FILE")
    options = parser.parse_intermixed_args(argv)
    output = options.output
    with console.command(), output_file(output, "review", options.overwrite, options.file):
        ranked = (_to_label if options.file else _mislabelled)(options, output)[: options.top]
        write_records(({"rank": n, **row} for n, row in enumerate(ranked, 1)), output, "csv")
        print(f"{output} has {len(ranked):,} examples, the most doubtful first.")


def _mislabelled(options: argparse.Namespace, output: Path) -> Ranked:
    name = f"best:{options.run}" if lookup.is_sweep(options.run, options.runs) else options.run
    run = Run.open(lookup.find_folders(name, options.runs)[0])
    data = run.record.settings.data
    mixed = (path for one in entries(data) for path in (one.path, one.validation, one.test))
    refuse_inputs(
        output,
        data.train if isinstance(data.train, str) else None,
        data.validation,
        data.test,
        *mixed,
    )
    taxonomy, (origins, examples, scores) = run.taxonomy, out_of_fold(run, options.runs)
    gold = Split.of(examples).gold_matrix(taxonomy)
    given, absent = uncertainty.surprises(taxonomy, scores, gold)
    doubt = given.max(axis=1) + absent.max(axis=1)
    predicted = taxonomy.decode(run.record.decision(scores))

    def worst(kind: str, row: int, values: uncertainty.Floats) -> dict[str, Any]:
        label = values[row].argmax()
        if not values[row, label]:
            return {kind: "", f"{kind}_score": ""}
        return {kind: taxonomy.labels[label], f"{kind}_score": round(float(scores[row, label]), 4)}

    return [
        {
            "split": origins[row],
            **examples[row].to_row(),
            "suggested": taxonomy.most_specific(predicted[row]),
            "doubt": round(doubt[row], 3),
            **worst("least_likely_given", row, given),
            **worst("most_likely_absent", row, absent),
        }
        for row in np.argsort(-doubt, kind="stable")[: options.top]
    ]


def _to_label(options: argparse.Namespace, output: Path) -> Ranked:
    examples = read_examples(options.file, layout=arguments.layout_of(options), skip_labels=True)
    everything = list(examples)
    distinct = {text_key(one.text): one for one in reversed(everything) if one.text.strip()}
    if not distinct:
        raise UserError(f"{options.file} has no texts. Give at least one.")
    if left_out := len(everything) - len(distinct):
        console.log.info("Leaving out %d empty or repeated texts.", left_out)
    model = lookup.load(options.run, options.trust_code, runs=options.runs)
    how, omissions = Options(False, None, options.any_language), Omissions()
    ranked: Ranked = []
    for one, found in omissions.counting(label_stream(model, reversed(distinct.values()), how)):
        if not found.skipped:
            scores = np.array([list(found.probabilities.values())])
            doubt = round(uncertainty.uncertainty(model.decision, scores)[0], 3)
            ranked.append(
                {"id": one.id, "text": one.text, "suggested": found.most_specific, "doubt": doubt}
            )
    for line in omissions.lines():
        console.log.info(line)
    return sorted(ranked, key=lambda row: -row["doubt"])


if __name__ == "__main__":
    main()
