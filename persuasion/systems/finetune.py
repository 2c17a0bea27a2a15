"""The system of Wunderle et al. (2024): a fine-tuned transformer under a classification head."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from safetensors.torch import load_file, save_file

from persuasion.base.console import counted, log
from persuasion.base.errors import ModelUnavailable, UserError
from persuasion.base.files import digest, sha256_of
from persuasion.config import parts
from persuasion.data.examples import Split
from persuasion.data.samples import demo_texts
from persuasion.execution import hardware
from persuasion.execution.distributed import accelerator, own_device
from persuasion.formats.hashes import part_identity, significant
from persuasion.formats.saved_model import opening, start_head, start_weights
from persuasion.hub import Pretrained, is_on_disk, locate
from persuasion.models import pretrained
from persuasion.models.backbone import Backbone
from persuasion.models.heads.evidence import EvidenceHead
from persuasion.models.heads.priors import load_head, start_at_frequencies
from persuasion.models.network import Network
from persuasion.models.rounding import keep_in_bf16
from persuasion.models.tokenizer import Tokenizer, load_tokenizer
from persuasion.models.tokenizing import Tokens
from persuasion.scoring.base_rates import for_choosing
from persuasion.scoring.decisions import is_single
from persuasion.scoring.output import Output
from persuasion.systems import backbone_files
from persuasion.systems.base import DiskUse, Session, System, checked
from persuasion.training import memory
from persuasion.training.encoding import Encoded
from persuasion.training.forward_pass import score_examples
from persuasion.training.frozen_states import OnDisk, frozen_states
from persuasion.training.loop import Trainer
from persuasion.training.memory import Size, TokenBudget, require_room, size_of
from persuasion.training.recent_states import InMemory

if TYPE_CHECKING:
    from persuasion.systems.image_features import ImageFeatures

INT8_SAMPLES = 24


class FineTune(System):
    distributed = refits = distils = weighs = uses_images = learns_length = has_precisions = True
    model: Network
    was_loaded = False

    @cached_property
    def start_from(self) -> Path | None:
        model = self.settings.model
        return start_weights(model.start_from, model) if model.start_from else None

    @cached_property
    def source(self) -> Pretrained:
        if self.start_from:
            return backbone_files.base_of(self.start_from) or locate(
                str(self.start_from / "backbone")
            )
        return locate(self.settings.model.name, self.settings.model.revision)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        model = self.settings.model
        return load_tokenizer(self.source, model.max_length, model.trust_remote_code)

    @cached_property
    def budget(self) -> TokenBudget:
        return TokenBudget(self.settings.token_budget, self.model.device, self.model.compute)

    @cached_property
    def precision(self) -> str:
        """int8 is for frozen layers, so a model without any is the same as in fp32."""
        wanted = self.wanted_precision
        return "fp32" if wanted == "int8" and not self.settings.model.freeze else wanted

    @cached_property
    def decoder(self) -> bool:
        trusted = self.settings.model.trust_remote_code
        return pretrained.is_decoder(pretrained.load_config(self.source, trusted))

    @cached_property
    def frozen_key(self) -> str | None:
        """Equal for models whose frozen layers have the same weights."""
        if (count := self.settings.model.freeze) is None:
            return None
        start = self.start_from and locate(str(self.start_from / "backbone")).fingerprint
        return digest([self.source.fingerprint, start, count])

    @cached_property
    def image_features(self) -> "ImageFeatures | None":
        if not self.settings.uses_images:
            return None
        from persuasion.systems.image_features import ImageFeatures

        return ImageFeatures(self.settings)

    @property
    def size(self) -> Size:
        return size_of(self.source, self.settings.model, self.precision)

    @property
    def learns_spans(self) -> bool:
        head = parts.resolve(self.settings.head)
        return isinstance(head, type) and issubclass(head, EvidenceHead)

    def identity(self) -> dict[str, Any]:
        settings, model = self.settings, self.settings.model
        recipe = significant(settings.recipe)
        del recipe["name"], recipe["model_lr"]
        identity = {
            "model": self.source.fingerprint,
            "max_length": model.max_length,
            "dropout": model.dropout,
            "precision": self.precision,
            "head": part_identity(settings.head),
            "loss": part_identity(settings.loss),
            **recipe,
            **settings.schedule,
        }
        if model.windows:
            identity["windows"] = True
        if model.layers or model.freeze is not None:
            depth = pretrained.cut_config(self.source, model).num_hidden_layers
            if (
                depth
                < pretrained.load_config(self.source, model.trust_remote_code).num_hidden_layers
            ):
                identity["layers"] = depth
        if model.freeze is not None:
            identity["freeze"] = model.freeze
        if is_single(settings.threshold):
            identity["epoch_threshold"] = "single"
        if self.start_from:
            identity["start_from"] = locate(str(self.start_from / "backbone")).fingerprint
        if model.keep_head:
            identity["start_head"] = sha256_of(self._head_to_keep)
        if self.image_features:
            identity["vision"] = self.image_features.identity()
        if self.decoder:
            identity["lora"] = significant(model.lora)
            identity["quantized"] = pretrained.in_4_bits(model)
        return identity

    def pretrained_models(self) -> list[Pretrained]:
        return (
            [self.source, self.image_features.encoder.source]
            if self.image_features
            else [self.source]
        )

    def check_machine(self) -> None:
        model = self.settings.model
        hardware.require_usable_gpu()
        self._require_precision(self.decoder)
        if self.decoder and model.quantize and not pretrained.can_quantize():
            raise ModelUnavailable(
                f"{model.name} is to load in 4 bits, which needs bitsandbytes. In the project's "
                "folder, run: pip install '.[quantize]'. Or set model.quantize=false."
            )
        if self.settings.gradient_checkpointing and not self.size.can_checkpoint:
            raise UserError(f"{model.name} has no gradient checkpointing. Leave that setting out.")
        if self.learns_spans and not self.tokenizer.has_offsets:
            raise UserError(f"{model.name}'s tokenizer gives no offsets. Choose another head.")
        require_room(model, self.size.in_training, self.decoder)

    def disk_use(self) -> DiskUse:
        size = self.size
        download = 0 if is_on_disk(self.source) else size.published
        shared = size.saved - size.trained if self.frozen_key and not self.decoder else 0
        # A checkpoint has the weights, two moments and the best epoch's weights.
        return DiskUse(download, size.saved - shared, 4 * size.trained, shared)

    def axes(self) -> dict[str, str]:
        settings = self.settings
        return {
            "model": settings.model.label,
            "loss": settings.loss["name"],
            "head": settings.head["name"],
            **({"vision": settings.vision["name"]} if settings.uses_images else {}),
            "recipe": settings.recipe.name,
            "lr": f"{settings.effective_lr:g}",
        }

    def describe(self, train: Split) -> str:
        settings, frozen = self.settings, self.settings.model.freeze
        size, epochs = settings.effective_batch_size, settings.effective_epochs
        return (
            f"{settings.model.name} on {accelerator().num_processes} x "
            f"{hardware.device_kind()} in {self.precision}, "
            f"recipe={settings.recipe.name}, "
            f"{math.ceil(len(train) / size) * epochs} updates of {size} at lr "
            f"{settings.effective_lr:g}"
            + (f", above {counted(frozen, 'frozen layer')}" if frozen else "")
            + ("; int8 needs model.freeze" if settings.precision == "int8" and not frozen else "")
        )

    def inputs(self, examples: Split) -> Sequence[Any]:
        tokens: Sequence[Any] = self.tokenizer(examples.texts)
        if self.settings.model.windows:
            data = Encoded.of(examples.without_labels(), self.taxonomy, self.tokenizer, True, False)
            tokens = [[data.texts[piece] for piece in data.pieces(row)] for row in range(len(data))]
        if not self.image_features:
            return tokens
        return list(zip(tokens, [one and one.digest for one in examples.images or ()], strict=True))

    def is_cut(self, texts: Sequence[str]) -> list[bool]:
        return [False] * len(texts) if self.settings.model.windows else self.tokenizer.is_cut(texts)

    @property
    def multilingual(self) -> bool:
        return self.tokenizer.multilingual

    def fit(self, train: Split, validation: Split, session: Session) -> dict[str, Any]:
        hardware.require_working_kernels(own_device())
        torch.manual_seed(self.settings.seed)
        self.assemble(self.source)
        if self.start_from:
            with opening(self.start_from.parent):
                cut = bool(self.settings.model.layers)
                backbone_files.complete(self.model.backbone, self.start_from, True, cut)
        if self.precision == "bf16":
            keep_in_bf16(self.model.backbone, goes_on_training=True)
        whole = self.settings.model.windows is not False
        examples = self._encoded(train, self.learns_spans, whole)
        if session.targets is not None:
            examples = replace(examples, targets=session.targets)
        examples = replace(examples, weights=session.weights, shifts=session.offsets)
        held_out = None
        if not session.last_epoch:
            held_out = self._encoded(
                validation, bool(self.learns_spans and validation.spans), whole
            )
            held_out = replace(held_out, targets=for_choosing(validation, self.taxonomy))
        targets = torch.from_numpy(examples.targets).float().to(self.model.device)
        self._start_head(examples)
        weights = None if session.weights is None else targets.new_tensor(session.weights)
        loss = parts.offered(parts.bound(self.settings.loss), weights=weights)(targets)

        with self.model.backbone.training_on(examples.texts):
            longest = max(examples.texts, key=len)
            self.budget.tokens = memory.fit_in_memory(self.model, longest, self.settings)
            self._run_frozen([*examples.texts, *(held_out.texts if held_out else ())])
            trainer = Trainer(
                self.model, loss, examples, self.settings, self.budget, session.last_epoch
            )
            state = trainer.fit(held_out, self.taxonomy, session.checkpoint, session.record)
        return {
            "best_epoch": session.last_epoch or trainer.kept(state)["epoch"],
            "updates": state.step,
            "processes": trainer.ranks,
            "device": hardware.device_kind(),
            "token_budget": self.budget.tokens,
            "gradient_checkpointing": self.model.backbone.checkpoints,
            "resumed_after": trainer.first_step,
        }

    def infer(self, examples: Split, words: bool = False) -> Output:
        data = self._encoded(examples.without_labels(), located=words)
        self._run_frozen(data.texts)
        found = score_examples(self.model, data, range(len(data)), self.budget)
        return replace(checked(self, examples, found, words=False), words=found.words)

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
        self._require_precision(decoder=base is not None)
        if base:
            model = self.settings.model
            require_room(model, size_of(base, model, self.precision).loaded, decoder=True)
        if self.image_features:
            self.image_features.find_encoder(folder)
        self.was_loaded, self.frozen_key = True, backbone_files.frozen_key_of(folder)
        with backbone_files.with_both_shards(backbone, self.frozen_key, self.shared) as whole:
            self.assemble(base or replace(self.source, name=str(whole)), share=base is not None)
        backbone_files.complete(self.model.backbone, folder)
        if self.precision == "bf16":
            keep_in_bf16(self.model.backbone, goes_on_training=False)
        load_head(self.model.head, load_file(folder / "head.safetensors"))
        if self.image_features:
            self.image_features.load(folder)

    def share_with(self, other: System) -> bool:
        if not isinstance(other, FineTune):
            return False
        if (
            self.image_features
            and other.image_features
            and self.image_features.encoder.source == other.image_features.encoder.source
        ):
            self.image_features.in_memory = other.image_features.in_memory
        mine, theirs = self.model.backbone, other.model.backbone
        if not (mine.frozen and theirs.frozen) or self._frozen_maker != other._frozen_maker:
            return False
        mine.frozen.known = theirs.frozen.known = theirs.frozen.known or InMemory()
        weights = dict(theirs.named_parameters())
        for name, weight in mine.named_parameters():
            if not weight.requires_grad and name in weights:
                weight.data = weights[name].data
        return True

    def assemble(self, source: Pretrained, share: bool = False) -> None:
        """Set `model` to these pretrained weights, which others may `share`, under a new head."""
        settings, device = self.settings, own_device()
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

    def _require_precision(self, decoder: bool) -> None:
        if self.precision != "int8":
            return
        if decoder:
            name = self.settings.model.name
            raise UserError(
                f"{name} is a decoder, and the precision int8 is for encoders. Drop it."
            )
        if not hardware.has_int8():
            raise UserError("The precision int8 needs an x86 CPU, and no GPU in use. Drop it.")

    @property
    def _head_to_keep(self) -> Path:
        if not self.start_from:
            raise UserError(
                "model.keep_head needs a model to start from. Add model.start_from=RUN."
            )
        return start_head(self.start_from, self.settings, self.taxonomy)

    def _start_head(self, examples: Encoded) -> None:
        head = self.model.head
        if self.settings.model.keep_head:
            with opening(self._head_to_keep.parents[1]):
                load_head(head, load_file(self._head_to_keep))
            return
        if self.image_features:
            self.image_features.start_at(examples)
        if self.settings.recipe.prior_bias:
            frequencies = torch.from_numpy(examples.frequencies).float().to(self.model.device)
            start_at_frequencies(head, self.model.backbone.width, frequencies)
        if isinstance(head, EvidenceHead) and examples.token_counts[0]:
            tokens, positives = examples.token_counts
            head.start_tokens_at(torch.from_numpy((positives + 0.5) / (tokens + 1)))

    @property
    def _frozen_maker(self) -> list[Any]:
        quantized = self.model.backbone.causal and pretrained.in_4_bits(self.settings.model)
        return [self.frozen_key, self.precision, quantized, self.model.device.type]

    def _run_frozen(self, texts: Sequence[Tokens]) -> None:
        """Have the frozen part's output for these texts ready, if there is a place to keep it."""
        backbone, room = self.model.backbone, self.settings.cache_gb * 1e9
        if part := backbone.frozen:
            if part.known is None and self.remember and room:
                token_bytes = backbone.token_width * backbone.transformer.dtype.itemsize
                # What a saved model says of its frozen part is not sure enough to write under.
                part.known = OnDisk(self._frozen_maker, room, token_bytes, not self.was_loaded)
            if part.known:
                part.known.fill(texts, partial(frozen_states, self.model, self.budget))

    def _encoded(self, split: Split, located: bool = False, whole: bool = False) -> Encoded:
        in_windows = whole or bool(self.settings.model.windows)
        data = Encoded.of(split, self.taxonomy, self.tokenizer, in_windows, located)
        return (
            self.image_features.added_to(data, split, self.remember)
            if self.image_features
            else data
        )
