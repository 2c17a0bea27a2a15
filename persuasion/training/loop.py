"""One loop trains every network, on any number of processes.

`Trainer.fit` goes through the epochs. `Trainer.update` makes one step of the optimiser, from the
gradients that `Trainer.accumulate` adds up over micro-batches. The run's `step` gives the loss
of each.
"""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from persuasion.base.console import log, pluralize, progress
from persuasion.base.errors import Diverged, UserError
from persuasion.config import parts
from persuasion.config.settings import Settings
from persuasion.data.taxonomy import LabelMatrix
from persuasion.execution.distributed import accelerator, sum_over_ranks
from persuasion.execution.signals import HeldSignals
from persuasion.models.batch import Rows
from persuasion.models.losses import Loss
from persuasion.models.network import Network
from persuasion.scoring import decisions, spans, thresholds
from persuasion.scoring.decisions import Decision
from persuasion.scoring.metrics import micro
from persuasion.scoring.objective import epoch_key, objective_of
from persuasion.training import batching, checkpoint
from persuasion.training.checked_loss import CheckedLoss
from persuasion.training.checkpoint import TrainingState
from persuasion.training.encoding import EncodedSplit
from persuasion.training.forward_pass import score_pieces
from persuasion.training.gradient_sum import GradientSum
from persuasion.training.memory import TokenBudget
from persuasion.training.micro_batch import MicroBatches, Step
from persuasion.training.optimizers import make_optimizer
from persuasion.training.schedules import Schedule, rate_factor
from persuasion.training.step_trial import StepTrial, seed_every_generator


class Trainer:
    """A trainer fits a network to encoded examples, and can go on after an interruption.

    Make and run it inside `model.backbone.training_on(train.texts)`. With `stop_after_epoch` it
    stops there, on the schedule of all its epochs.
    """

    def __init__(
        self,
        model: Network,
        loss: Loss,
        train: EncodedSplit,
        settings: Settings,
        budget: TokenBudget,
        stop_after_epoch: int | None = None,
    ) -> None:
        self.model, self.settings, self.budget = model, settings, budget
        self.loss = CheckedLoss(loss, settings.loss["name"], model.device)
        self.train = train
        self.piece_lengths = [len(text) for text in train.texts]
        self.lengths = np.bincount(train.owners, self.piece_lengths).astype(int).tolist()
        self.batches = MicroBatches(model, self.loss, train)
        self.step: Step = parts.bind_options(settings.step)
        self.schedule: Schedule = parts.bind_options(settings.schedule)
        self.parameters = model.trainable() | self.loss.weights
        self.optimizer = make_optimizer(self.parameters, settings)
        self.peak_rates = [group["lr"] for group in self.optimizer.param_groups]
        self.steps_per_epoch = math.ceil(len(self.train) / settings.effective_batch_size)
        self.scheduled_steps = self.steps_per_epoch * settings.effective_epochs
        self.steps = self.steps_per_epoch * (stop_after_epoch or settings.effective_epochs)
        self.objective, self.first_step = objective_of(settings.metric), 0
        self.rank, self.ranks = accelerator().process_index, accelerator().num_processes
        self.gradient_sum = GradientSum(self.parameters.values(), self.ranks)
        model.train()
        self.has_own_step = not parts.is_ours(settings.step)
        self.needs_whole_batch = self.has_own_step and self._try_step()

    def fit(
        self,
        validation: EncodedSplit | None,
        path: Path | None,
        record: Callable[[dict[str, float]], None],
        record_update: Callable[[int, dict[str, float]], None],
    ) -> TrainingState:
        """Train from the checkpoint at `path`, if any, and end on the best epoch, or the last."""
        settings, is_main = self.settings, self.rank == 0
        state = self._resume(path)
        for figures in state.history:
            record(figures)
        next_save = time.monotonic() + 60 * settings.checkpoint_minutes

        bar = progress("training", self.steps, "update", state.step, show=is_main)
        with bar, HeldSignals() as signals:
            while not self._is_done(state):
                epoch, step_in_epoch = divmod(state.step, self.steps_per_epoch)
                batch_size = settings.effective_batch_size
                updates = batching.updates(len(self.train), batch_size, settings.seed, epoch)
                for examples in updates[step_in_epoch:]:
                    loss = self.update(examples, state.step)
                    state.epoch_loss += loss * len(examples)
                    state.step += 1
                    record_update(state.step, {"loss": loss, "lr": self.learning_rate})
                    if state.step == 1:  # fail now, and not at the first checkpoint
                        checkpoint.stored_form(self.optimizer)
                    bar.update()

                    if state.step % self.steps_per_epoch == 0:
                        self._close_epoch(state, self.validate(validation) if validation else {})
                        bar.clear()
                        record(state.history[-1])

                    stopping = self._on_any_rank(bool(signals.held))
                    if path and is_main and (stopping or time.monotonic() >= next_save):
                        checkpoint.save(path, state, self.parameters, self.optimizer)
                        next_save = time.monotonic() + 60 * settings.checkpoint_minutes
                    if stopping:
                        accelerator().wait_for_everyone()
                        signals.release()

            if state.step < self.steps and is_main:
                bar.clear()
                log.info(
                    "Stopping early: the last %s brought no gain.",
                    pluralize(settings.patience or 0, "epoch"),
                )
            checkpoint.load_weights(self.parameters, state.best_weights)
            state.best_weights.clear()
            if path and is_main:  # scoring and saving are still to come, and may be cut short
                checkpoint.save(path, state, self.parameters, None)
            accelerator().wait_for_everyone()
        return state

    def update(self, examples: Sequence[int], step: int) -> float:
        """Make one step of the optimiser on these examples, and return their mean loss.

        The gradient is the same, whatever the ranks and the micro-batches.
        """
        share = batching.share_of(self.rank, self.ranks, examples, self.lengths)
        # Dropout depends on the step alone, so a resumed run repeats it.
        seeds = np.random.SeedSequence([self.settings.seed, step, self.rank])
        set_seed = seed_every_generator if self.has_own_step else torch.manual_seed
        set_seed(int(seeds.generate_state(1)[0]))
        if self.has_own_step or not self.model.training:  # a step may leave one module in eval mode
            self.model.train()

        accumulate = partial(
            self.accumulate, share, len(examples), progress=step / self.scheduled_steps
        )
        # This tries again with smaller micro-batches if memory runs out.
        loss = self.budget.attempt(accumulate, can_shrink=not self.needs_whole_batch)
        self.gradient_sum.finish()

        gradients = [weight.grad for weight in self.parameters.values() if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients)
        max_norm = self.settings.recipe.max_grad_norm
        if norm.is_cuda or norm > max_norm:  # to look at the norm would be to wait for the GPU
            torch.nn.utils.clip_grads_with_norm_(self.parameters.values(), max_norm, norm)

        factor = rate_factor(self.schedule, self.settings.recipe.warmup, step, self.scheduled_steps)
        for group, peak in zip(self.optimizer.param_groups, self.peak_rates, strict=True):
            group["lr"] = peak * factor
        self.optimizer.step()
        self.optimizer.zero_grad()

        mean_loss, norm_value = torch.stack([sum_over_ranks(loss), norm]).tolist()
        if not math.isfinite(mean_loss + norm_value):
            raise Diverged(
                f"The loss became NaN or infinite at update {step + 1}. Lower lr (now "
                f"{self.settings.effective_lr:g}), add recipe.warmup=0.1, or set precision=fp32."
            )
        return float(mean_loss)

    def accumulate(
        self, examples: Sequence[int], update_size: int, tokens: int, progress: float = 0.0
    ) -> Tensor:
        """Set the gradients to those of these examples' part of the update's mean loss."""
        self.optimizer.zero_grad()
        total = torch.zeros((), device=self.model.device)
        deciding = self._deciding_pieces(examples)
        layouts = self._micro_batches(list(deciding), tokens)
        # A user's step may move the weights between its passes.
        with nullcontext() if self.has_own_step else self.model.unchanging_weights():
            for rows in layouts:
                batch = self.batches.of(rows, progress, deciding)
                loss = self.step(self.model, batch) * (len(batch) / update_size)
                if rows is layouts[-1]:
                    self.gradient_sum.last_backward(loss)
                else:
                    loss.backward()
                total += loss.detach()
        return total

    def _micro_batches(self, pieces: list[int], tokens: int) -> list[Rows]:
        if self.needs_whole_batch:
            return [[[piece] for piece in pieces]]
        packing = self.model.backbone.packing
        return list(batching.micro_batches(pieces, self.piece_lengths, tokens, packing))

    def _deciding_pieces(self, examples: Sequence[int]) -> dict[int, LabelMatrix]:
        """Map each window to the labels on which it outscores its text's other windows.

        Only that piece has a gradient through the maximum. So a long text is first scored without
        gradients, and its windows need never be in memory together.
        """
        train, labels, deciding = self.train, len(self.train.taxonomy), {}
        for example in examples:
            highest, pieces = np.zeros(labels, int), train.pieces(example)
            if len(pieces) > 1:
                texts = [train.texts[piece] for piece in pieces]
                highest = score_pieces(self.model, labels, self.budget, texts).argmax(axis=0)
                self.model.train()
            for window, piece in enumerate(pieces):
                if window in highest or train.spans[example] is not None:
                    deciding[piece] = highest == window
        return deciding

    def validate(self, validation: EncodedSplit) -> dict[str, float]:
        """Return the figures on validation by which the best epoch is chosen."""
        taxonomy, gold, objective = validation.taxonomy, validation.targets, self.objective
        # Ranks fill separate rows, which are summed: `gather` would repeat examples.
        rows = list(range(self.rank, len(validation), self.ranks))
        score = partial(score_pieces, self.model, len(taxonomy), self.budget)
        output = validation.scored(rows, score)
        scores = np.zeros(gold.shape, dtype=np.float32)  # [examples, labels]
        scores[rows] = output.scores
        scores = self._summed(scores)

        if decisions.is_single(self.settings.threshold):
            predicted = decisions.single(taxonomy, scores, gold)(scores)
        else:
            fixed = self.settings.recipe.epoch_threshold
            grid = thresholds.PAPER_GRID if fixed is None else [fixed]
            counted = thresholds.of_known_labels(taxonomy, scores, gold)
            threshold = thresholds.shared(taxonomy, counted, gold, grid=grid, objective=objective)
            predicted = thresholds.decide(taxonomy, scores, threshold)
        names = ("validation_hP", "validation_hR", "validation_hF1")
        figures = dict(zip(names, micro(gold, predicted), strict=True))
        figures[objective.epoch_key] = objective.measure(taxonomy, gold, predicted)

        if any(self.train.spans) and any(validation.spans):
            decision = Decision(taxonomy, np.zeros(0), span_labels=self.train.examples.span_labels)
            gold_spans = [validation.spans[row] for row in rows]
            labels = (predicted & validation.is_judged)[rows]
            tallies = decision.span_tallies(output.words or (), labels, gold_spans)
            totals = self._summed(tallies.sum(axis=1).astype(np.float32))
            figures[epoch_key(spans.SPAN_F1)] = float(spans.f1_of(totals).max())
        return figures

    def epoch_to_keep(self, state: TrainingState) -> dict[str, float]:
        """Return the figures of the epoch whose weights stay."""
        if self.settings.recipe.last_epoch:
            return state.history[-1]
        return state.best(epoch_key(self.settings.objective))

    @property
    def learning_rate(self) -> float:
        """The first group of weights, which is the backbone's, was last updated at this rate."""
        return self.optimizer.param_groups[0]["lr"]

    def _is_done(self, state: TrainingState) -> bool:
        """Return whether all updates are made, or `patience` epochs have brought no better one."""
        patience, score_key = self.settings.patience, epoch_key(self.settings.objective)
        if state.step >= self.steps:
            return True
        if not (patience and state.history and score_key in state.history[-1]):
            return False
        return len(state.history) - state.best(score_key)["epoch"] >= patience

    def _try_step(self) -> bool:
        """Return whether a user's step needs the whole batch, and raise if it cannot have it."""
        name = self.settings.step["name"]
        trial = StepTrial(self.step, name, self.batches, self.parameters.values())
        if not trial.needs_whole_batch():
            return False
        reason = f"Under step={name} a text's loss depends on the others"
        if self.ranks > 1:
            raise UserError(f"{reason}, so one process needs the whole batch. Use devices=1.")
        log.info("%s, so each update is one micro-batch.", reason)
        return True

    def _resume(self, path: Path | None) -> TrainingState:
        state = checkpoint.restore(path, self.parameters, self.optimizer)
        if self._on_any_rank(state.step > 0) and self._on_any_rank(state.step == 0):
            raise UserError(f"Not every process sees {path}. Put output_dir on a shared disk.")
        if state.step and self.rank == 0:
            log.info("Resuming after update %d of %d.", state.step, self.steps)
        self.first_step = state.step
        return state

    def _close_epoch(self, state: TrainingState, figures: dict[str, float]) -> None:
        """Add the epoch to the history, and copy its weights if they are the best so far."""
        loss, state.epoch_loss = state.epoch_loss / len(self.train), 0.0
        epoch = len(state.history) + 1
        state.history.append({"epoch": epoch, "loss": loss, "lr": self.learning_rate, **figures})
        if not figures or self.epoch_to_keep(state) is not state.history[-1]:
            return
        if state.step == self.steps:  # the model itself has them
            return state.best_weights.clear()
        for name, weight in self.parameters.items():
            if name not in state.best_weights:
                state.best_weights[name] = torch.empty(weight.shape, dtype=weight.dtype)
            state.best_weights[name].copy_(weight.detach())

    def _summed(self, values: np.ndarray) -> np.ndarray:
        return sum_over_ranks(torch.from_numpy(values).to(self.model.device)).cpu().numpy()

    def _on_any_rank(self, flag: bool) -> bool:
        if self.ranks == 1:
            return flag
        return bool(sum_over_ranks(torch.tensor(float(flag), device=self.model.device)))
