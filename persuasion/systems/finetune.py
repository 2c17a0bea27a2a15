"""The system of Wunderle et al. (2024) fine-tunes a transformer under a classification head.

`FineTune.fit` prepares the network, the examples and the loss, and hands them to the loop in
`training/loop.py`. Predicting, saving and loading are in `network_system.py`.
"""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from persuasion.base.console import pluralize
from persuasion.base.errors import ModelUnavailable, UserError
from persuasion.base.files import sha256_of
from persuasion.config import parts
from persuasion.config.settings import TRAINING_GROUPS, USUAL_OPTIMIZER
from persuasion.data.examples import Split
from persuasion.execution import hardware
from persuasion.execution.distributed import accelerator, process_device
from persuasion.formats.hashes import part_identity, significant, training_choices
from persuasion.formats.saved_model import opening, start_head
from persuasion.hub import is_on_disk
from persuasion.models import pretrained
from persuasion.models.batch import Packing
from persuasion.models.heads.evidence import EvidenceHead
from persuasion.models.heads.priors import load_head, start_at_frequencies
from persuasion.models.heads.trial import require_use_of_mask
from persuasion.models.losses import Loss
from persuasion.models.rounding import keep_in_bf16
from persuasion.scoring.base_rates import for_choosing
from persuasion.scoring.decisions import is_single
from persuasion.systems import backbone_files
from persuasion.systems.base import DiskUse, Session
from persuasion.systems.network_system import NetworkSystem
from persuasion.training.encoding import EncodedSplit
from persuasion.training.linear_probe import start_as_probe
from persuasion.training.loop import Trainer
from persuasion.training.memory import fit_in_memory
from persuasion.training.model_size import ModelSize, require_room, size_of


class FineTune(NetworkSystem):
    """Fine-tuning trains a pretrained transformer and a new head together, by a recipe."""

    distributed = refits = distils = weighs = uses_images = learns_length = has_precisions = True

    def fit(self, train: Split, validation: Split, session: Session) -> dict[str, Any]:
        settings = self.settings
        hardware.require_working_kernels(process_device())
        torch.manual_seed(settings.seed)

        self._load_pretrained()
        examples = self._encode_training(train, session)
        held_out = None if session.last_epoch else self._encode_validation(validation)
        self._start_head(examples)
        loss = self._build_loss(examples)
        hardware_used = {"processes": accelerator().num_processes, "device": hardware.device_kind()}
        if not settings.effective_epochs:  # the probe is the whole training
            return {"updates": 0, **hardware_used}

        backbone, longest = self.model.backbone, max(examples.texts, key=len)
        with self._ready_to_train(examples):
            trainer = Trainer(self.model, loss, examples, settings, self.budget, session.last_epoch)
            at_once = (
                min(settings.effective_batch_size, len(examples))
                if trainer.needs_whole_batch
                else 1
            )
            self.budget.tokens, has_room = fit_in_memory(self.model, longest, settings, at_once)
            self._cache_frozen_states([*examples.texts, *(held_out.texts if held_out else ())])
            replays = has_room and self._can_replay
            with backbone.replaying() if replays else nullcontext():
                state = trainer.fit(
                    held_out, session.checkpoint, session.record, session.record_update
                )

        return {
            "best_epoch": session.last_epoch or trainer.epoch_to_keep(state)["epoch"],
            "updates": state.step,
            **hardware_used,
            "token_budget": self.budget.tokens,
            "gradient_checkpointing": backbone.checkpoints,
            **({"whole_batch": True} if trainer.needs_whole_batch else {}),
            **({"cuda_graphs": True} if replays else {}),
            "resumed_after": trainer.first_step,
        }

    def _load_pretrained(self) -> None:
        self.assemble(self.source)
        backbone, is_cut = self.model.backbone, bool(self.settings.model.layers)
        if self.start_from:
            with opening(self.start_from.parent):
                backbone_files.complete(backbone, self.start_from, to_train=True, is_cut=is_cut)
        if self.precision == "bf16":
            keep_in_bf16(backbone, goes_on_training=True)

    def _encode_training(self, train: Split, session: Session) -> EncodedSplit:
        in_windows = self.settings.model.windows is not False
        examples = self._encode(train, in_windows, with_offsets=self.learns_spans)
        targets = examples.targets if session.targets is None else session.targets
        return replace(
            examples, targets=targets, weights=session.weights, logit_offsets=session.offsets
        )

    def _encode_validation(self, validation: Split) -> EncodedSplit:
        in_windows = self.settings.model.windows is not False
        scores_spans = bool(self.learns_spans and validation.spans)
        examples = self._encode(validation, in_windows, with_offsets=scores_spans)
        return replace(examples, targets=for_choosing(validation, self.taxonomy))

    def _start_head(self, examples: EncodedSplit) -> None:
        """Load an earlier run's head, or fit the new head or its biases to the examples."""
        head = self.model.head
        require_use_of_mask(head, self.model.backbone, self.settings.head["name"])
        if self.settings.model.keep_head:
            with opening(self._head_to_keep.parents[1]):
                load_head(head, load_file(self._head_to_keep))
            return
        if self.image_features:
            self.image_features.start_at(examples)
        if (c := self.settings.recipe.probe) is not None:
            self._cache_frozen_states(examples.texts)
            start_as_probe(self.model, examples, self.budget, c)
        elif self.settings.recipe.prior_bias:
            frequencies = torch.from_numpy(examples.frequencies).float().to(self.model.device)
            start_at_frequencies(head, self.model.backbone, frequencies)
        if isinstance(head, EvidenceHead) and examples.marked_tokens:
            head.start_tokens_at(torch.from_numpy(examples.token_frequencies))

    def _build_loss(self, examples: EncodedSplit) -> Loss:
        targets = torch.from_numpy(examples.targets).float().to(self.model.device)  # [N, labels]
        weights = None if examples.weights is None else targets.new_tensor(examples.weights)
        return parts.bind_accepted(parts.bind_options(self.settings.loss), weights=weights)(targets)

    def _ready_to_train(self, examples: EncodedSplit) -> AbstractContextManager[None]:
        """Return the block in which the backbone takes those fast paths that the parts allow."""
        backbone = self.model.backbone
        if not parts.is_ours(self.settings.step):
            return backbone.as_in_transformers()
        is_adamw = self.settings.optimizer["_target_"] == USUAL_OPTIMIZER["_target_"]
        return backbone.training_on(examples.texts) if is_adamw else nullcontext()

    @property
    def _can_replay(self) -> bool:
        """CUDA graphs would pass over the hooks and further passes of a user's own code."""
        settings, backbone = self.settings, self.model.backbone
        reach_the_weights = (settings.system, settings.head, settings.step, settings.optimizer)
        return (
            backbone.packing is Packing.ROUND
            and all(map(parts.is_ours, reach_the_weights))
            and not (settings.model.trust_remote_code or pretrained.in_4_bits(settings.model))
            and accelerator().num_processes == 1
            and settings.model.freeze != backbone.config.num_hidden_layers
        )

    # The rest answers what a plan asks before it trains.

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
            **settings.effective,
            **training_choices(settings),
        }
        if model.windows:
            identity["windows"] = True
        if model.layers or model.freeze is not None:
            depth = pretrained.cut_config(self.source, model).num_hidden_layers
            if depth < self._config.num_hidden_layers:
                identity["layers"] = depth
        if model.freeze is not None:
            identity["freeze"] = model.freeze
        if is_single(settings.threshold):
            identity["epoch_threshold"] = "single"
        if self.start_from:
            identity["start_from"] = self._start_fingerprint
        if model.keep_head:
            identity["start_head"] = sha256_of(self._head_to_keep)
        if self.image_features:
            identity["vision"] = self.image_features.identity()
        if self.is_decoder:
            identity["lora"] = significant(model.lora)
            identity["quantized"] = pretrained.in_4_bits(model)
        return identity

    def check_machine(self) -> None:
        model = self.settings.model
        hardware.require_usable_gpu()
        self._require_precision(self.is_decoder)
        if self.is_decoder and model.quantize and not pretrained.can_quantize():
            raise ModelUnavailable(
                f"{model.name} is to load in 4 bits, which needs bitsandbytes. In the project's "
                "folder, run: pip install '.[quantize]'. Or set model.quantize=false."
            )
        if self.settings.gradient_checkpointing and not self.size.can_checkpoint:
            raise UserError(f"{model.name} has no gradient checkpointing. Leave that setting out.")
        if self.learns_spans and not self.tokenizer.has_offsets:
            raise UserError(f"{model.name}'s tokenizer gives no offsets. Choose another head.")
        require_room(model, self.size.in_training, self.is_decoder)

    def disk_use(self) -> DiskUse:
        size = self.size
        download = 0 if is_on_disk(self.source) else size.published
        shared = size.saved - size.trained if self.frozen_key and not self.is_decoder else 0
        # A checkpoint has the weights, two moments and the best epoch's weights.
        return DiskUse(download, size.saved - shared, 4 * size.trained, shared)

    def axes(self) -> dict[str, str]:
        settings, unusual = self.settings, training_choices(self.settings)
        return {
            "model": settings.model.label,
            "loss": settings.loss["name"],
            "head": settings.head["name"],
            **{
                group: getattr(settings, group)["name"]
                for group in unusual
                if group in TRAINING_GROUPS
            },
            **({"vision": settings.vision["name"]} if settings.uses_images else {}),
            "recipe": settings.recipe.name,
            **({"lr": f"{settings.effective_lr:g}"} if settings.effective_epochs else {}),
        }

    def describe(self, train: Split) -> str:
        settings, frozen = self.settings, self.settings.model.freeze
        batch_size = settings.effective_batch_size
        updates = math.ceil(len(train) / batch_size) * settings.effective_epochs
        stages = ["a logistic regression"] if settings.recipe.probe else []
        if updates:
            limit, rate = "at most " * bool(settings.patience), settings.effective_lr
            stages.append(f"{limit}{updates} updates of {batch_size} at lr {rate:g}")
        return (
            f"{settings.model.name} on {accelerator().num_processes} x "
            f"{hardware.device_kind()} in {self.precision}, recipe={settings.recipe.name}, "
            + " and then ".join(stages)
            + (f", above {pluralize(frozen, 'frozen layer')}" if frozen else "")
            + ("; int8 needs model.freeze" if settings.precision == "int8" and not frozen else "")
        )

    @property
    def size(self) -> ModelSize:
        return size_of(self.source, self.settings.model, self.precision)

    @property
    def is_decoder(self) -> bool:
        return pretrained.is_decoder(self._config)

    @cached_property
    def _config(self) -> Any:
        return pretrained.load_config(self.source, self.settings.model.trust_remote_code)

    @property
    def _head_to_keep(self) -> Path:
        if not self.start_from:
            raise UserError(
                "model.keep_head needs a model to start from. Add model.start_from=RUN."
            )
        return start_head(self.start_from, self.settings, self.taxonomy)
