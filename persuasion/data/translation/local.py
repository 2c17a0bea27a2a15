"""This module translates on this machine, with a sequence-to-sequence model."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from pydantic import PositiveInt

from persuasion.base.errors import UserError
from persuasion.data.examples import in_chunks
from persuasion.data.styles import cleaned, writes_breaks
from persuasion.data.translation import Deliver, Translation, Translator
from persuasion.execution.hardware import device_kind
from persuasion.hub import Pretrained, load_weights, locate, stock_tokenizer


class LocalTranslator(Translator):
    """A local translator runs a Hugging Face model on `prompt`, with the text at `{text}`."""

    def __init__(
        self,
        model: str,
        prompt: str,
        revision: str | None = None,
        batch_size: PositiveInt = 16,
        max_tokens: PositiveInt = 512,
    ) -> None:
        if "{text}" not in prompt:
            raise UserError("A local translator's prompt must hold {text}, as in '<2en> {text}'.")
        self.source = locate(model, revision)
        self.prompt, self.batch_size, self.max_tokens = prompt, batch_size, max_tokens

    def identity(self) -> dict[str, Any]:
        return {"provider": "local", "model": self.source.fingerprint, "prompt": self.prompt}

    def pretrained_models(self) -> list[Pretrained]:
        return [self.source]

    def run(self, texts: Sequence[str], deliver: Deliver) -> None:
        tokenizer, model = self._loaded
        inputs, fitting = {}, []
        for text in texts:
            prompt = self.prompt.replace("{text}", cleaned(text, writes_breaks([text])))
            inputs[text] = tokenizer(prompt)["input_ids"]
        for text in sorted(texts, key=lambda text: len(inputs[text])):
            if len(inputs[text]) > self.max_tokens:
                deliver(text, Translation(None, "the text is longer than max_tokens"))
            else:
                fitting.append(text)
        for chunk in in_chunks(fitting, self.batch_size):
            rows = [inputs[text] for text in chunk]
            batch = tokenizer.pad({"input_ids": rows}, return_tensors="pt")
            outputs = model.generate(
                **batch.to(model.device),
                max_new_tokens=self.max_tokens,
                do_sample=False,
                forced_eos_token_id=None,
            )
            for text, tokens in zip(chunk, outputs.tolist(), strict=True):
                reply = tokenizer.decode(tokens, skip_special_tokens=True).strip()
                if tokenizer.eos_token_id not in tokens[1:]:
                    deliver(text, Translation(None, "the reply was cut off at max_tokens"))
                elif not reply:
                    deliver(text, Translation(None, "the reply was empty"))
                else:
                    deliver(text, Translation(reply))

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModelForSeq2SeqLM

        from persuasion.execution.distributed import process_device

        device = process_device() if device_kind() == "cuda" else "cpu"
        model = load_weights(AutoModelForSeq2SeqLM, self.source).to(device)
        return _with_true_unknown(stock_tokenizer(self.source)), model


def _with_true_unknown(tokenizer: Any) -> Any:
    """Mend the id of unknown characters, which transformers fixes at 2, MADLAD's end token."""
    from tokenizers import Tokenizer

    if core := getattr(tokenizer, "backend_tokenizer", None):
        stored, unknown = json.loads(core.to_str()), tokenizer.unk_token_id
        if unknown is not None and stored["model"].get("unk_id", unknown) != unknown:
            stored["model"]["unk_id"] = unknown
            core.model = Tokenizer.from_str(json.dumps(stored)).model
    return tokenizer
