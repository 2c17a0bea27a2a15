"""An NLI model judges whether texts entail hypotheses."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch

from persuasion import hub
from persuasion.execution.distributed import process_device
from persuasion.models.batch import Packing, Rows
from persuasion.models.pretrained import DTYPES
from persuasion.models.rounding import keep_in_bf16
from persuasion.training.forward_pass import map_micro_batches
from persuasion.training.memory import TokenBudget

PAIR_TOKENS = 384


class EntailmentModel:
    """An entailment model scores pairs of a text and a hypothesis.

    `outputs` are the indexes of the model's logits for entailment and for its opposite.
    """

    def __init__(
        self, source: hub.Pretrained, outputs: Sequence[int], precision: str, tokens: int | None
    ) -> None:
        from transformers import AutoModelForSequenceClassification

        model = hub.load_weights(AutoModelForSequenceClassification, source)
        model.config.use_cache = False
        self.model, self.tokenizer = model.to(process_device()).eval(), hub.stock_tokenizer(source)
        self.outputs, self.in_bf16 = list(outputs), precision == "bf16"
        self.budget = TokenBudget(tokens, process_device(), DTYPES[precision])
        if self.in_bf16:
            keep_in_bf16(model, goes_on_training=False)

    def __call__(self, texts: Sequence[str], hypotheses: Sequence[str]) -> list[list[float]]:
        """Return for each text the probability that it entails each hypothesis."""
        premises, claims = map(list, zip(*product(texts, hypotheses), strict=True))
        options = {"truncation": True, "max_length": PAIR_TOKENS, "split_special_tokens": True}
        pairs, device = self.tokenizer(premises, claims, **options), self.model.device

        def judge(rows: Rows) -> list[float]:
            inputs = {name: [column[pair] for (pair,) in rows] for name, column in pairs.items()}
            padded = self.tokenizer.pad(inputs, return_tensors="pt").to(device)
            with torch.autocast(device.type, torch.bfloat16, self.in_bf16):
                logits = self.model(**padded).logits[:, self.outputs]  # [pairs, 2]
            return logits.float().softmax(dim=1)[:, 0].tolist()

        probabilities = map_micro_batches(judge, pairs["input_ids"], self.budget, Packing.NONE)
        return np.reshape(probabilities, (len(texts), -1)).tolist()
