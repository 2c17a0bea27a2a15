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
from persuasion.base.outputs import guarded_output, refuse_inputs
from persuasion.catalog import load_model, run_names, sweep_names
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

Records = list[dict[str, Any]]


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("review", __doc__)
    parser.add("run", "RUN", "a run or a sweep with folds; with FILE, any model")
    parser.add("file", "FILE", "unlabelled texts to rank, in place of RUN's examples", nargs="?")
    parser.add_output("OUT", "the CSV file to write", default=Path("review.csv"))
    parser.add_overwrite()
    parser.add_any_language()
    parser.add_count("--top", "write only the N most doubtful examples")
    parser.add_runs()
    parser.add_trust()
    parser.add_layout("reading FILE")
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_intermixed_args(argv)
    output = options.output
    with console.command(), guarded_output(output, "review", options.overwrite, options.file):
        rows = _texts_to_label(options) if options.file else _likely_mislabelled(options)
        ranked = [{"rank": rank, **row} for rank, row in enumerate(rows[: options.top], 1)]
        write_records(ranked, output, "csv")
        print(f"{output} has {len(ranked):,} examples, the most doubtful first.")


def _likely_mislabelled(options: argparse.Namespace) -> Records:
    name = f"best:{options.run}" if sweep_names.is_sweep(options.run, options.runs) else options.run
    run = Run.open(run_names.find_folders(name, options.runs)[0])
    data = run.record.settings.data
    inputs = [data.train if isinstance(data.train, str) else None, data.validation, data.test]
    inputs += [
        path for entry in entries(data) for path in (entry.path, entry.validation, entry.test)
    ]
    refuse_inputs(options.output, *inputs)
    taxonomy, (origins, examples, scores) = run.taxonomy, out_of_fold(run, options.runs)
    gold = Split.of(examples).gold_matrix(taxonomy)
    doubt_of_present, doubt_of_absent = uncertainty.surprises(taxonomy, scores, gold)
    doubt = doubt_of_present.max(axis=1) + doubt_of_absent.max(axis=1)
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
            **worst("least_likely_given", row, doubt_of_present),
            **worst("most_likely_absent", row, doubt_of_absent),
        }
        for row in np.argsort(-doubt, kind="stable")[: options.top]
    ]


def _texts_to_label(options: argparse.Namespace) -> Records:
    layout = arguments.layout_of(options)
    examples = list(read_examples(options.file, layout=layout, skip_labels=True))
    with_text = [example for example in examples if example.text.strip()]
    distinct = {text_key(example.text): example for example in reversed(with_text)}
    if not distinct:
        raise UserError(f"{options.file} has no texts. Give at least one.")
    if left_out := len(examples) - len(distinct):
        console.log.info("Leaving out %d empty or repeated texts.", left_out)
    model = load_model.load(options.run, options.trust_code, runs=options.runs)
    labelling, omissions = Options(False, None, options.any_language), Omissions()
    labelled = label_stream(model, reversed(distinct.values()), labelling)
    rows: Records = []
    for example, prediction in omissions.counting(labelled):
        if not prediction.skipped:
            scores = np.array([list(prediction.probabilities.values())])
            doubt = round(uncertainty.uncertainty(model.decision, scores)[0], 3)
            row = {"id": example.id, "text": example.text, "suggested": prediction.most_specific}
            rows.append({**row, "doubt": doubt})
    for line in omissions.lines():
        console.log.info(line)
    return sorted(rows, key=lambda row: -row["doubt"])


if __name__ == "__main__":
    main()
