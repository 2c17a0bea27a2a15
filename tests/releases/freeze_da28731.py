"""Store what the release at da28731 writes. Run it as freeze_176b831.py, which it extends."""

import json
import os
import sys
from pathlib import Path
from unittest.mock import patch

import freeze_d29c8a0
from freeze_176b831 import BERT, DATA, FOREIGN, TFIDF, WITHOUT_BITSANDBYTES, main, make_model
from freeze_d29c8a0 import DEEP

SERVER = "http://127.0.0.1:8080/v1"  # it is never asked: `replied` answers for it
MIXED = "data.train=[data/train.jsonl,{path:data/judged.jsonl,judged:[Doubt,Smears],weight:2}]"
PROMPTED = [*DATA, "tracking=false", "system=prompted", "system.model=default"]
TEACHER = ["teacher.model=tiny/deep", "teacher.freeze=1", "teacher.epochs=1"]
FINISHED = {
    "mixture": [*BERT[:1], *BERT[2:], MIXED],
    "taught": [*BERT, *TEACHER],
    "small recipe": [*DATA, "tracking=false", "model.name=tiny/bert", "precision=fp32"],
    "calibrated": [*BERT, "data.validation=data/more.jsonl"],
    "int8": [*DEEP, "model.freeze=1", "precision=int8"],
    "zeroshot": [*DATA, "tracking=false", "system=zeroshot", "system.model=tiny/nli"],
    "prompted": [*PROMPTED, f"system.base_url={SERVER}"],
    "own translator": [
        *(*TFIDF, *FOREIGN, "system.c=4", "translate=openai", "translate.model=default"),
        f"translate.base_url={SERVER}",
    ],
    "tracked": [*BERT, "seed=9", "tracking=true"],
}
OWN_PARTS = [*BERT, "head._target_=mine.Linear", "recipe.prior_bias=true", "output_dir=own"]
MINE = """import torch
from persuasion import Head


class Linear(Head):
    def __init__(self, backbone, taxonomy):
        super().__init__()
        self.output = torch.nn.Linear(backbone.width, len(taxonomy))

    def forward(self, vectors):
        return self.output(vectors)
"""


def replied(chat, messages, deliver):
    from persuasion.data.chat import Reply

    for message in messages:
        labels = {"labels": ["Doubt", "Smears"][: len(message) % 3]}
        deliver(message, Reply(json.dumps(labels) if chat.schema else "everyone is doing it"))


def make_posts():
    """Texts that no model has seen, and some that were judged for only two labels."""
    import persuasion

    demo = Path(persuasion.__file__).with_name("resources") / "demo" / "train.jsonl"
    rows = list(map(json.loads, demo.read_text("utf-8").splitlines()))
    judged = [
        row | {"labels": sorted({"Doubt", "Smears"} & set(row["labels"]))} for row in rows[24:64]
    ]
    Path("data/judged.jsonl").write_text("\n".join(map(json.dumps, judged)))
    Path("data/more.jsonl").write_text("\n".join(map(json.dumps, rows[184:244])))
    posts = [{"id": row["id"], "text": row["text"]} for row in rows[64:184]]
    Path("posts.jsonl").write_text("\n".join(map(json.dumps, posts)))
    return {row["id"]: row["labels"] for row in rows}


def make_sheets(labels):
    """One of each kind, of which the CSV is filled in."""
    import pandas as pd

    from persuasion import sample

    for name in ("sheet.csv", "sheet.xlsx", "tasks.json"):
        sample.main(["posts.jsonl", "-n", "60", "-o", name])
    sheet = pd.read_csv("sheet.csv", dtype=str)
    sheet["labels"] = [";".join(labels[name]) or "none" for name in sheet["id"]]
    sheet.to_csv("sheet.csv", index=False)


def adapt_and_export(names):
    """What each model said is added to predictions.json."""
    import persuasion
    from persuasion import adapt, export

    adapt.main([names["calibrated"], "sheet.csv", "-o", "adapted/recalibrated"])
    with patch("persuasion.analysis.adapting.SURE_ENOUGH", 0):  # so small a model gains nothing
        adapt.main([names["encoder"], "sheet.csv", "-o", "adapted/trained", "--lr", "0.05"])
    for folder, (model, *options) in {
        "onnx-adapted": ["adapted/trained", "--threshold=Logos=0.3"],
        "int8-ensemble": [names["frozen"], "--int8"],
    }.items():
        export.main([model, "--to=onnx", *options, "-o", f"exports/{folder}"])
    texts = [example.text for example in persuasion.read_examples("data/test.jsonl")]
    predictions = json.loads(Path("predictions.json").read_text())
    made = ["adapted/recalibrated", "adapted/trained", "exports/onnx-adapted", names["calibrated"]]
    for path in (*made, "exports/int8-ensemble"):
        predictions[path] = [one.to_dict() for one in persuasion.load(path).predict(texts)]
    Path("predictions.json").write_text(json.dumps(predictions))


def more():
    import persuasion
    from persuasion import train

    commands, labels = freeze_d29c8a0.more() | FINISHED, make_posts()
    names = json.loads(Path("names.json").read_text())
    tags = dict(enumerate(["contradiction", "neutral", "entailment"]))
    nli = {"id2label": tags, "label2id": {tag: number for number, tag in tags.items()}}
    make_model("nli", "bert", "AutoModelForSequenceClassification", **nli)
    with patch("persuasion.data.chat.Chat.ask", replied):
        for name, command in FINISHED.items():
            train.main(command)
            runs = persuasion.finished_runs("runs")
            names[name] = str(max(runs, key=lambda run: run.result["finished_at"]).path)
    assert persuasion.Run.open(names["calibrated"]).result["calibration"]
    Path("names.json").write_text(json.dumps(names, indent=1))

    Path("mine.py").write_text(MINE)
    sys.dont_write_bytecode = True
    sys.path.append(os.curdir)
    train.main(OWN_PARTS)
    Path("own.json").write_text(json.dumps(OWN_PARTS))

    examples = list(persuasion.read_examples("data/train.jsonl"))
    estimator = persuasion.Classifier("system=tfidf", "system.max_features=30", "tracking=false")
    estimator.set_params(output_dir="fitted").fit(examples, [one.labels for one in examples])

    make_sheets(labels)
    adapt_and_export(names)
    shares = persuasion.estimate_shares(
        persuasion.load(names["encoder"]), "posts.jsonl", labelled="sheet.csv"
    )
    Path("shares.json").write_text(json.dumps(shares.to_dict()))
    for image in Path("mlruns").rglob("*.png"):
        image.write_bytes(image.read_bytes()[:200])
    return commands


if __name__ == "__main__":
    WITHOUT_BITSANDBYTES.append("model.quantize=false")  # without it, this release stops
    main(Path(sys.argv[1]).resolve(), more)
