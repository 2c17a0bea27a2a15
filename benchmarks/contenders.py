"""Time one contender on one model, in a process of its own, and print the figures as JSON."""

import json
import sys
import tempfile
from collections import deque
from dataclasses import replace
from itertools import pairwise
from typing import Any

import torch
import transformers

import persuasion
from benchmarks.timing import clock, python, timed
from persuasion.data.examples import Split
from persuasion.execution import hardware
from persuasion.execution.usage import Usage
from persuasion.models.pretrained import is_decoder
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.systems.base import Session

MICRO_BATCH = 32


def measured(contender: str, *overrides: str) -> dict[str, Any]:
    return dict(json.loads(python("benchmarks.contenders", contender, *overrides).splitlines()[-1]))


def our_speed(plan: TrainingPlan, train: Split) -> dict[str, Any]:
    system: Any = plan.new_system()
    assemble, marks = system.assemble, []

    def assemble_then_start(source: object) -> None:
        assemble(source)
        marks.append(clock())

    system.assemble = assemble_then_start  # loading is timed for no contender
    with Usage() as usage:
        system.fit(train, train.take([0]), Session(record=lambda _: marks.append(clock())))
        cost = usage.so_far()

    layers = [m for m in system.model.backbone.modules() if isinstance(m, torch.nn.Linear)]
    # Forward and backward are 2 + 2 operations a weight and token, and 2 more if it trains.
    per_token = sum(m.weight.numel() * (6 if m.weight.requires_grad else 4) for m in layers)
    operations = per_token * sum(map(len, system.inputs(train)))

    def predict() -> None:
        system.tokenizer._remembered.cache_clear()  # the pipeline tokenises each time too
        system.score(train.texts)

    return cost | {
        "epochs": [end - start for start, end in pairwise(marks)],
        "operations": operations,
        "prediction": timed(predict, plan.settings.effective_epochs),
    }


def stock_trainer(plan: TrainingPlan, train: Split, folder: str, **options: Any) -> Any:
    settings, taxonomy = plan.settings, plan.corpus.taxonomy
    transformers.set_seed(settings.seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(settings.model.name)
    bf16 = hardware.real_precision(settings.precision) == "bf16"
    decoder = is_decoder(transformers.AutoConfig.from_pretrained(settings.model.name))
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        settings.model.name,
        num_labels=len(taxonomy),
        problem_type="multi_label_classification",
        use_kernels=False,  # they need the hub
        dtype=torch.bfloat16 if bf16 and decoder else torch.float32,
    )
    if decoder:
        import peft

        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        model.config.pad_token_id, model.config.use_cache = tokenizer.pad_token_id, False
        lora = settings.model.lora
        adapter = peft.LoraConfig(
            task_type="SEQ_CLS",
            r=lora.rank,
            lora_alpha=lora.alpha,
            lora_dropout=lora.dropout,
            target_modules=lora.modules,
        )
        model = peft.get_peft_model(model, adapter)

    def rows(split: Split) -> list[dict[str, Any]]:
        tokens = tokenizer(list(split.texts), truncation=True, max_length=512)["input_ids"]
        targets = taxonomy.encode(split.gold).astype("float32")
        return [
            {"input_ids": ids, "labels": labels}
            for ids, labels in zip(tokens, targets, strict=True)
        ]

    at_once = min(MICRO_BATCH, settings.effective_batch_size)
    arguments = transformers.TrainingArguments(
        folder,
        per_device_train_batch_size=at_once,
        per_device_eval_batch_size=MICRO_BATCH,
        gradient_accumulation_steps=settings.effective_batch_size // at_once,
        num_train_epochs=settings.effective_epochs,
        learning_rate=settings.effective_lr,
        weight_decay=settings.recipe.weight_decay,
        seed=settings.seed,
        bf16=bf16,
        use_cpu=hardware.device_kind() == "cpu",  # without it, the Trainer refuses bf16 there
        report_to=[],
        disable_tqdm=True,
        **{"optim": "adamw_torch", "save_strategy": "no", **options},
    )
    held_out = {name: rows(plan.data.styled(split)) for name, split in plan.corpus.held_out.items()}
    trainer = transformers.Trainer(
        model, arguments, None, rows(train), held_out["validation"], processing_class=tokenizer
    )
    return trainer, held_out


def trainer_speed(plan: TrainingPlan, train: Split, tuned: bool, predicts: bool) -> dict[str, Any]:
    marks = []

    class Marks(transformers.TrainerCallback):
        def on_epoch_begin(self, *_: object, **__: object) -> None:
            marks.append(clock())

        on_train_end = on_epoch_begin

    expert = {"optim": "adamw_torch_fused", "train_sampling_strategy": "group_by_length"}
    with tempfile.TemporaryDirectory() as folder, Usage() as usage:
        trainer, _ = stock_trainer(plan, train, folder, **(expert if tuned else {}))
        trainer.add_callback(Marks())
        trainer.train()
        figures: dict[str, Any] = dict(usage.so_far())
    figures["epochs"] = [end - start for start, end in pairwise(marks)]
    if predicts:
        pipeline = transformers.pipeline(
            "text-classification", trainer.model.eval(), tokenizer=trainer.processing_class
        )
        options = {"batch_size": MICRO_BATCH, "top_k": None, "truncation": True}
        figures["prediction"] = timed(
            lambda: pipeline(list(train.texts), **options), plan.settings.effective_epochs
        )
    return figures


def trainer_cell(plan: TrainingPlan, train: Split) -> dict[str, Any]:
    """Do a grid cell's work: validate and save each epoch, then score with the best."""
    each_epoch = {"eval_strategy": "epoch", "save_strategy": "epoch", "save_total_limit": 1}
    with tempfile.TemporaryDirectory() as folder:
        trainer, held_out = stock_trainer(
            plan, train, folder, load_best_model_at_end=True, **each_epoch
        )
        trainer.train()
        return {name: len(trainer.predict(rows).predictions) for name, rows in held_out.items()}


def grown(split: Split, size: int) -> Split:
    """Return so many examples. Each further copy of a text has its words rotated once more."""
    copies = split.take([row % len(split) for row in range(size)])
    texts = []
    for row, text in enumerate(copies.texts):
        words = deque(text.split(" "))
        words.rotate(row // len(split))
        texts.append(" ".join(words))
    return replace(copies, texts=texts)


def main(contender: str, *overrides: str) -> None:
    plan = TrainingPlan(persuasion.compose(*overrides))
    train = plan.data.styled(plan.corpus.train)
    train = grown(train, plan.settings.limit or len(train))
    if contender == "ours":
        figures = our_speed(plan, train)
    elif contender == "cell":
        figures = trainer_cell(plan, train)
    else:
        figures = trainer_speed(plan, train, contender == "tuned", contender == "paper")
    print(json.dumps(figures | {"examples": len(train), "data": plan.corpus.name}))


if __name__ == "__main__":
    main(*sys.argv[1:])
