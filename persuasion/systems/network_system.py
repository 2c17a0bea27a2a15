"""A transformer under a head is built, run, saved and loaded here. `finetune.py` trains it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file

from persuasion.base.console import log
from persuasion.base.errors import UserError
from persuasion.base.files import digest
from persuasion.config import parts
from persuasion.data.examples import Split
from persuasion.data.samples import demo_texts
from persuasion.execution import hardware
from persuasion.execution.distributed import process_device
from persuasion.formats.saved_model import start_weights
from persuasion.hub import Pretrained, locate
from persuasion.models import pretrained
from persuasion.models.backbone import Backbone
from persuasion.models.base_tokenizer import Tokens
from persuasion.models.heads.evidence import EvidenceHead
from persuasion.models.heads.priors import load_head
from persuasion.models.network import Network
from persuasion.models.pretrained_tokenizer import PretrainedTokenizer, load_tokenizer
from persuasion.models.rounding import keep_in_bf16
from persuasion.scoring.output import Output
from persuasion.systems import backbone_files
from persuasion.systems.base import System, checked_output
from persuasion.systems.image_features import ImageFeatures
from persuasion.training.encoding import EncodedSplit
from persuasion.training.forward_pass import score_pieces
from persuasion.training.frozen_states import StatesOnDisk, frozen_states
from persuasion.training.memory import TokenBudget
from persuasion.training.model_size import require_room, size_of
from persuasion.training.recent_states import StatesInMemory

INT8_SAMPLES = 24


class NetworkSystem(System):
    """A network system scores with a `Network`. Its subclass `FineTune` adds the training."""

    model: Network
    was_loaded = False

    @cached_property
    def start_from(self) -> Path | None:
        """The run that `model.start_from` names has its weights in this folder."""
        model = self.settings.model
        return start_weights(model.start_from, model) if model.start_from else None

    @cached_property
    def source(self) -> Pretrained:
        """The transformer's weights and its tokenizer come from here."""
        if not self.start_from:
            return locate(self.settings.model.name, self.settings.model.revision)
        return backbone_files.base_of(self.start_from) or locate(str(self.start_from / "backbone"))

    @cached_property
    def tokenizer(self) -> PretrainedTokenizer:
        model = self.settings.model
        return load_tokenizer(self.source, model.max_length, model.trust_remote_code)

    @cached_property
    def budget(self) -> TokenBudget:
        return TokenBudget(self.settings.token_budget, self.model.device, self.model.compute)

    @cached_property
    def precision(self) -> str:
        """The network computes in this precision. Without frozen layers, int8 means fp32."""
        precision = self.wanted_precision
        return "fp32" if precision == "int8" and not self.settings.model.freeze else precision

    @cached_property
    def frozen_key(self) -> str | None:
        """Models whose frozen layers have the same weights have the same key."""
        if (layers := self.settings.model.freeze) is None:
            return None
        return digest([self.source.fingerprint, self._start_fingerprint, layers])

    @cached_property
    def image_features(self) -> ImageFeatures | None:
        return ImageFeatures(self.settings) if self.settings.uses_images else None

    @property
    def learns_spans(self) -> bool:
        head = parts.resolve(self.settings.head)
        return isinstance(head, type) and issubclass(head, EvidenceHead)

    @property
    def multilingual(self) -> bool:
        return self.tokenizer.multilingual

    def pretrained_models(self) -> list[Pretrained]:
        image_encoders = [self.image_features.encoder.source] if self.image_features else []
        return [self.source, *image_encoders]

    def assemble(self, source: Pretrained, share: bool = False) -> None:
        """Set `model` to these pretrained weights, which others may `share`, under a new head."""
        settings, device = self.settings, process_device()
        compute = pretrained.DTYPES[self.precision]
        load = pretrained.shared_base if share else pretrained.load_transformer
        transformer = load(source, settings.model, device, compute)
        if pretrained.is_decoder(transformer.config):
            transformer = pretrained.with_lora(transformer, settings.model.lora)
        backbone = Backbone(transformer, settings.recipe.pooling, settings.fast)
        if self.image_features:
            self.image_features.attach(backbone)
        head = parts.build(settings.head, backbone, self.taxonomy)
        self.model = Network(backbone, head, self.tokenizer.pad, compute).to(device)
        if settings.model.freeze is not None:
            backbone.freeze(settings.model.freeze, self.tokenizer.pad)
        if backbone.frozen and self.precision == "int8":
            backbone.frozen.use_int8(self.tokenizer(demo_texts(INT8_SAMPLES)))

    def infer(self, examples: Split, words: bool = False) -> Output:
        in_windows = bool(self.settings.model.windows)
        encoded = self._encode(examples.without_labels(), in_windows, with_offsets=words)
        self._cache_frozen_states(encoded.texts)
        score = partial(score_pieces, self.model, len(self.taxonomy), self.budget)
        output = encoded.scored(range(len(encoded)), score)
        return replace(checked_output(self, examples, output, words=False), words=output.words)

    def inputs(self, examples: Split) -> Sequence[Any]:
        tokens: Sequence[Any] = self.tokenizer(examples.texts)
        if self.settings.model.windows:
            data = EncodedSplit.of(
                examples.without_labels(), self.taxonomy, self.tokenizer, True, False
            )
            tokens = [[data.texts[piece] for piece in data.pieces(row)] for row in range(len(data))]
        if not self.image_features:
            return tokens
        digests = [picture and picture.digest for picture in examples.images or ()]
        return list(zip(tokens, digests, strict=True))

    def is_cut(self, texts: Sequence[str]) -> list[bool]:
        return [False] * len(texts) if self.settings.model.windows else self.tokenizer.is_cut(texts)

    def save(self, folder: Path) -> None:
        runs = self.settings.output_folder
        backbone_files.save(self.model.backbone, folder, self.source, self.frozen_key, runs)
        if self.image_features:
            self.image_features.save(folder)
        self.tokenizer.save(folder / "backbone")
        save_file(self.model.head.state_dict(), folder / "head.safetensors")

    def load(self, folder: Path) -> None:
        backbone = folder / "backbone"
        # The tokenizer is remembered by its source, and a folder may be written again.
        self.source = Pretrained(str(backbone), None, str(backbone.stat().st_mtime_ns))
        if self.precision == "bf16" and hardware.emulates_bf16():
            log.info("This model computes in bf16. Here, --precision fp32 is far quicker.")
        base = backbone_files.base_of(folder)
        self._require_precision(is_decoder=base is not None)
        if base:
            model = self.settings.model
            require_room(model, size_of(base, model, self.precision).loaded, is_decoder=True)
        if self.image_features:
            self.image_features.find_encoder(folder)
        self.was_loaded, self.frozen_key = True, backbone_files.frozen_key_of(folder)
        with backbone_files.with_both_shards(backbone, self.frozen_key, self.shared) as shards:
            self.assemble(base or replace(self.source, name=str(shards)), share=base is not None)
        backbone_files.complete(self.model.backbone, folder)
        if self.precision == "bf16":
            keep_in_bf16(self.model.backbone, goes_on_training=False)
        load_head(self.model.head, load_file(folder / "head.safetensors"))
        if self.image_features:
            self.image_features.load(folder)

    def share_with(self, other: System) -> bool:
        if not isinstance(other, NetworkSystem):
            return False
        images, other_images = self.image_features, other.image_features
        if images and other_images and images.encoder.source == other_images.encoder.source:
            images.in_memory = other_images.in_memory
        frozen, other_frozen = self.model.backbone.frozen, other.model.backbone.frozen
        if not (frozen and other_frozen) or self._frozen_maker != other._frozen_maker:
            return False
        frozen.cache = other_frozen.cache = other_frozen.cache or StatesInMemory()
        other_weights = dict(other.model.backbone.named_parameters())
        for name, weight in self.model.backbone.named_parameters():
            if not weight.requires_grad and name in other_weights:
                weight.data = other_weights[name].data
        return True

    def _require_precision(self, is_decoder: bool) -> None:
        if self.precision != "int8":
            return
        if is_decoder:
            name = self.settings.model.name
            raise UserError(
                f"{name} is a decoder, and the precision int8 is for encoders. Drop it."
            )
        if not hardware.has_int8():
            raise UserError("The precision int8 needs an x86 CPU, and no GPU in use. Drop it.")

    def _encode(self, split: Split, in_windows: bool, with_offsets: bool) -> EncodedSplit:
        encoded = EncodedSplit.of(split, self.taxonomy, self.tokenizer, in_windows, with_offsets)
        if self.image_features:
            return self.image_features.added_to(encoded, split, self.remember)
        return encoded

    def _cache_frozen_states(self, texts: Sequence[Tokens]) -> None:
        """Have the frozen part's output for these texts ready, if there is a place to keep it."""
        backbone, room = self.model.backbone, self.settings.cache_gb * 1e9
        if not (frozen := backbone.frozen):
            return
        if frozen.cache is None and self.remember and room:
            token_bytes = backbone.token_width * backbone.transformer.dtype.itemsize
            # What a saved model says of its frozen part is not sure enough to write under.
            frozen.cache = StatesOnDisk(self._frozen_maker, room, token_bytes, not self.was_loaded)
        if frozen.cache:
            frozen.cache.fill(texts, partial(frozen_states, self.model, self.budget))

    @property
    def _start_fingerprint(self) -> str | None:
        return locate(str(self.start_from / "backbone")).fingerprint if self.start_from else None

    @property
    def _frozen_maker(self) -> list[Any]:
        """The frozen part's output for a text depends on these values alone."""
        is_quantized = self.model.backbone.causal and pretrained.in_4_bits(self.settings.model)
        return [self.frozen_key, self.precision, is_quantized, self.model.device.type]
