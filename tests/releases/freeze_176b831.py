"""Store what the release at 176b831 writes, for test_releases.py.

    git archive COMMIT | tar -x -C OLD
    PYTHONPATH=OLD python tests/releases/freeze_COMMIT.py tests/releases/COMMIT.tar.xz

An archive is never made again: it stands for what users have on disk.
"""

import json
import os
import re
import shutil
import signal
import sys
import tarfile
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

COMMIT = "0" * 40
DATA = ["data=custom", *(f"data.{s}=data/{s}.jsonl" for s in ("train", "validation", "test"))]
SMALL = [*DATA, "tracking=false", "epochs=2", "batch_size=8", "lr=1e-3", "precision=fp32"]
BERT = [*SMALL, "model.name=tiny/bert"]
LORA = [*SMALL, "model.name=tiny/llama", "model.lora.rank=2"]
TFIDF = [*DATA, "tracking=false", "system=tfidf", "system.max_features=30"]
FRALAK = [*SMALL, "system=fralak", "system.embedder=tiny/bert", "system.ner=tiny/ner"]
FOREIGN = ["+data.extra.bg.path=data/test_bg.jsonl", "+data.extra.bg.language=bg"]
NO_DROPOUT = ["model.dropout=0", "model.lora.dropout=0"]

FINISHED = {
    "constant": [*DATA, "tracking=false", "system=constant"],
    "tfidf": TFIDF,
    "fralak": [*FRALAK, "system.hidden=4"],
    "encoder": BERT,
    "bf16": [*BERT, "precision=bf16"],
    "lora": LORA,
    "4-bit": [*LORA, "model.quantize=true"],
    "translated": [*TFIDF, *FOREIGN, "system.c=3", "translate=openai", "keep=none"],
    "sweep": ["-m", *BERT, "head=flat,dag", "threshold=global,gated"],
    "vote": ["-m", *LORA, "seed=1,2", "ensemble.method=vote"],
    "mean": [*TFIDF, "folds=2", "fold=all", "ensemble.method=mean"],
    "stack": ["-m", *TFIDF, "system.c=1,100", "ensemble.method=stack"],
    "search": [*TFIDF, "system.c=tag(log,interval(1,1000))", "trials=3"],
}
INTERRUPTED = {
    "encoder": [*BERT, *NO_DROPOUT, "seed=7"],
    "lora": [*LORA, *NO_DROPOUT, "seed=7"],
}
WITHOUT_BITSANDBYTES = [*LORA, "model.quantize=true", "seed=3", "output_dir=unquantised"]


def make_data():
    import persuasion

    demo = Path(persuasion.__file__).with_name("resources") / "demo"
    Path("data").mkdir()
    for split, size in {"train": 24, "validation": 8, "test": 8, "test_bg": 2}.items():
        lines = (demo / f"{split}.jsonl").read_text("utf-8").splitlines(True)
        Path(f"data/{split}.jsonl").write_text("".join(lines[:size]), "utf-8")


def make_model(name, family, kind, **options):
    """In a hub cache, so that no stored file needs a path."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    repository = Path(f"hub/models--tiny--{name}")
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text(COMMIT)
    folder = repository / "snapshots" / COMMIT
    words = Counter(re.findall("[a-z]+", Path("data/train.jsonl").read_text("utf-8").lower()))
    vocabulary = ["<pad>", "<unk>", *(word for word, _ in words.most_common(62))]
    core = Tokenizer(models.WordLevel({w: i for i, w in enumerate(vocabulary)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    special = {"pad_token": "<pad>", "unk_token": "<unk>"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=core, **special).save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=64,
        hidden_size=8,
        intermediate_size=16,
        num_attention_heads=2,
        max_position_embeddings=64,
        initializer_range=0.2,
        pad_token_id=0,
        **{"num_hidden_layers": 1, **options},
    )
    torch.manual_seed(0)
    getattr(transformers, kind).from_config(config).save_pretrained(folder)


def train_all():
    from persuasion import train
    from persuasion.data.translation import Translation
    from persuasion.training.loop import Trainer

    def translated(_, texts, deliver):
        for number, text in enumerate(texts):
            deliver(text, Translation(f"everyone is doing it {number}"))

    def stop_in_second_epoch(trainer, examples, step, update=Trainer.update):
        if step == 3:
            signal.raise_signal(signal.SIGINT)
        return update(trainer, examples, step)

    with patch("persuasion.data.translation.chat.ChatTranslator.run", translated):
        for command in FINISHED.values():
            train.main(command)
    with patch("persuasion.models.pretrained.can_quantize", lambda: False):
        train.main(WITHOUT_BITSANDBYTES)
    for command in INTERRUPTED.values():
        train.main([*command, "output_dir=unbroken", "keep=none"])
        with patch.object(Trainer, "update", stop_in_second_epoch), suppress(SystemExit):
            train.main(command)


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(archive, more=dict):
    """`more` stores what a later release adds, and returns its commands."""
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(HF_HUB_CACHE="hub", HF_HUB_OFFLINE="1", PERSUASION_CACHE="cache")
        make_data()
        make_model("bert", "bert", "AutoModel")
        make_model("llama", "llama", "AutoModel")
        tags = {0: "O", 1: "B-PER"}
        labels = {"id2label": tags, "label2id": {tag: n for n, tag in tags.items()}}
        make_model("ner", "bert", "AutoModelForTokenClassification", **labels)
        train_all()
        commands = {"finished": FINISHED | more(), "interrupted": INTERRUPTED}
        Path("commands.json").write_text(json.dumps(commands, indent=1))
        for scratch in (*Path().glob("*/.locks"), *Path().glob("*/.launcher")):
            shutil.rmtree(scratch)
        with tarfile.open(archive, "w:xz") as packed:
            packed.add(".", filter=anonymous)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
