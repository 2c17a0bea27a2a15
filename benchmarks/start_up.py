"""Time one text from the default model as a whole process, against a transformers pipeline.

The time does not depend on what the weights have learnt. So the model is `general`'s, trained on
a few texts, and the pipeline has the same encoder under a new head.
"""

from functools import partial
from pathlib import Path
from statistics import median

import transformers
import yaml

import persuasion
from benchmarks.timing import from_nothing, in_turn, python, ratio
from persuasion.base.console import plain_table

TEXT = "These crooked liars are ruining our town. Wake up!"
SWEEP = Path(__file__).parents[1] / "sweeps" / "general.yaml"
EXPORTS = {"onnx": [], "onnx-int8": ["--int8"]}


def compare() -> None:
    general = yaml.safe_load(SWEEP.read_text())["set"]
    overrides = [f"{key}={value}" for key, value in general.items() if not key.startswith("data")]
    with from_nothing() as runs:
        few = ["data=demo", "limit=32", "tracking=false", f"output_dir={runs}"]
        run = persuasion.run(settings := persuasion.compose(*overrides, *few))
        assert run
        models = {"run": str(run.path)} | {name: f"{runs}-{name}" for name in EXPORTS}
        for name, flags in EXPORTS.items():
            python("persuasion.export", models["run"], "-o", models[name], "--to", "onnx", *flags)
        transformers.logging.set_verbosity_error()  # it would report the new head
        for kind in (transformers.AutoModelForSequenceClassification, transformers.AutoTokenizer):
            kind.from_pretrained(settings.model.name).save_pretrained(stock := f"{runs}-stock")
        predict = partial(python, "persuasion.predict", "--text", TEXT)
        times = in_turn(
            {"pipeline": partial(python, "benchmarks.pipeline", stock, TEXT)}
            | {name: partial(predict, path) for name, path in models.items()}
        )
    rows = [[name, f"{median(s):.2f}", ratio(times["pipeline"], s)] for name, s in times.items()]
    header = ["one text, a whole process", "seconds", "times the pipeline"]
    print("", plain_table(header, rows), sep="\n", flush=True)
