"""Translation on this machine, by a sequence-to-sequence model from Hugging Face."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from pydantic import PositiveInt

from persuasion.data.styles import cleaned
from persuasion.data.translation import Deliver, Translation, Translator
from persuasion.errors import UserError
from persuasion.hub import loading, locate


class LocalTranslator(Translator):
    """`prompt` is the model's input, with `{text}` in the place of the text."""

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

    def run(self, texts: Sequence[str], deliver: Deliver) -> None:
        tokenizer, model = self._loaded
        inputs = {
            text: tokenizer(self.prompt.replace("{text}", cleaned(text)))["input_ids"]
            for text in texts
        }
        fitting = []
        for text in sorted(texts, key=lambda text: len(inputs[text])):
            if len(inputs[text]) > self.max_tokens:
                deliver(text, Translation(None, "the text is longer than max_tokens"))
            else:
                fitting.append(text)
        for start in range(0, len(fitting), self.batch_size):
            chunk = fitting[start : start + self.batch_size]
            batch = tokenizer.pad({"input_ids": [inputs[t] for t in chunk]}, return_tensors="pt")
            outputs = model.generate(
                **batch.to(model.device),
                max_new_tokens=self.max_tokens,
                do_sample=False,
                forced_eos_token_id=None,
            )
            for text, tokens in zip(chunk, outputs.tolist(), strict=True):
                english = tokenizer.decode(tokens, skip_special_tokens=True).strip()
                if tokenizer.eos_token_id not in tokens[1:]:
                    deliver(text, Translation(None, "the reply was cut off at max_tokens"))
                elif not english:
                    deliver(text, Translation(None, "the reply was empty"))
                else:
                    deliver(text, Translation(english))

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import torch
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
        from transformers.utils import logging

        logging.disable_progress_bar()
        name, revision = self.source.name, self.source.revision
        with loading(name):
            options = {"revision": revision, "trust_remote_code": False}
            tokenizer = AutoTokenizer.from_pretrained(name, **options)
            model = AutoModelForSeq2SeqLM.from_pretrained(
                name, use_safetensors=True, dtype=torch.float32, **options
            )
        return tokenizer, model.to("cuda" if torch.cuda.is_available() else "cpu")
