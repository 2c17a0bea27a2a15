"""Store what the release at d29c8a0 writes. Run it as freeze_176b831.py, which it extends."""

import json
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

from freeze_176b831 import BERT, COMMIT, DATA, SMALL, TFIDF, main, make_model

sys.path.append(str(Path(__file__).parents[1] / "support"))

DEEP = [*SMALL, "model.name=tiny/deep"]
SPANS = [*BERT, *(one.replace("data/", "data/spans_") for one in DATA[1:]), "head=evidence"]
PICTURES = [f"data.{split}=pictures_{split}.json" for split in ("train", "validation", "test")]
FINISHED = {
    "spans": [*SPANS, "metric=span_f1"],
    "mean of spans": ["-m", *SPANS, "seed=1,2", "ensemble.method=mean"],
    "windows": [*BERT, "model.windows=true", "model.max_length=8"],
    "single": [*TFIDF, "threshold=single", "metric=accuracy"],
    "frozen": ["-m", *DEEP, "model.freeze=1", "seed=0,1", "ensemble.method=mean"],
    "vision": [
        *(*BERT, *PICTURES, "data.image_column=image", "vision=siglip"),
        "vision.model=tiny/siglip",
    ],
    "refit": [*BERT, "folds=2", "refit=true"],
    "refits": ["-m", *TFIDF, "system.c=2,20", "folds=2", "refit=true", "ensemble.method=mean"],
    "rules": ["-m", *TFIDF, "system.c=5", "threshold=global,per_class"],
    "added": [*TFIDF, "data.augment=memes", "data.augment_limit=8"],
}


def make_spans():
    """The first words of a text show its labels. In every third, a span lies in another."""
    for split in ("train", "validation", "test"):
        rows = list(map(json.loads, Path(f"data/{split}.jsonl").read_text("utf-8").splitlines()))
        for number, row in enumerate(rows):
            ends = [len(row["text"]), len(row["text"].split()[0])][: 1 + (number % 3 == 0)]
            row["spans"] = [[0, end, label] for label in row["labels"] for end in ends]
        Path(f"data/spans_{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))


def make_pictures():
    from drawing import coloured_table, drawn, make_tiny_siglip

    for split, count, start in (("train", 8, 0), ("validation", 4, 8), ("test", 4, 12)):
        coloured_table(f"pictures_{split}.json", count, start)
    drawn("Everyone is doing it").save("meme.png")
    (repository := Path("hub/models--tiny--siglip")).joinpath("refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text(COMMIT)
    make_tiny_siglip(repository / "snapshots" / COMMIT)


def export_and_predict(names):
    """What each model said is kept in predictions.json, with the spans and in windows."""
    import persuasion
    from persuasion import export, predict

    for folder, (run, *options) in {
        "onnx": ["spans", "--to=onnx"],
        "int8": ["encoder", "--to=onnx", "--int8"],
        "onnx-windows": ["windows", "--to=onnx"],
        "onnx-ensemble": ["frozen", "--to=onnx"],
        "mlflow": ["spans", "--to=mlflow"],
        "transformers": ["encoder", "--to=transformers"],
    }.items():
        export.main([names[run], *options, "-o", f"exports/{folder}"])
    predict.main([names["encoder"], "meme.png", "-o", "meme.jsonl"])
    texts = [example.text for example in persuasion.read_examples("data/test.jsonl")]
    said = {}
    for path in (*map(str, Path("exports").glob("[oi]*")), names["spans"]):
        model = persuasion.load(path)
        said[path] = [one.to_dict() for one in model.predict(texts)]
    said["exports/mlflow"] = said[names["spans"]]
    Path("predictions.json").write_text(json.dumps(said))


def more():
    from persuasion.data.chat import Reply

    import persuasion
    from persuasion import augment, report, train

    def written(_, messages, deliver):
        for message in messages:
            deliver(message, Reply(json.dumps({"text": f"Is it {len(message)}?", "evidence": []})))

    make_spans()
    make_pictures()
    make_model("deep", "bert", "AutoModel", num_hidden_layers=2)
    names = {"encoder": str(persuasion.run(persuasion.compose(*BERT)).path)}
    commands = FINISHED | {
        "student": [*BERT, f"model.teacher={names['encoder']}"],
        "further": [*BERT, f"model.start_from={names['encoder']}"],
    }
    for name, command in commands.items():
        train.main(command)
        newest = max(persuasion.finished_runs("runs"), key=lambda run: run.result["finished_at"])
        names[name] = str(newest.path)
    export_and_predict(names)
    with patch("persuasion.data.chat.Chat.ask", written):
        augment.main(["-o", "written.jsonl", "--label", "Doubt", "--per-label", "1"])
    report.main([names["spans"], "--no-baselines", "-o", "reports/all"])
    for image in (*Path("reports").glob("*/*.p[nd][gf]"), Path("reports/all/report.html")):
        image.write_bytes(image.read_bytes()[:200])  # only their names matter
    # The export holds a copy of the release itself, which git has.
    shutil.rmtree("exports/mlflow/code")
    Path("names.json").write_text(json.dumps(names, indent=1))
    return commands


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), more)
