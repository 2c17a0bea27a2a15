"""The one training loop, for any number of processes."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from persuasion.base.console import log, progress
from persuasion.base.errors import Diverged, UserError
from persuasion.config.settings import Settings
from persuasion.data.taxonomy import LabelMatrix, Taxonomy
from persuasion.execution.distributed import accelerator, sum_over_ranks
from persuasion.execution.signals import HeldSignals
from persuasion.models.batch import Batch, Rows
from persuasion.models.heads.evidence import EvidenceHead
from persuasion.models.losses import Loss
from persuasion.models.network import Network
from persuasion.scoring import decisions, spans, thresholds
from persuasion.scoring.decisions import Decision
from persuasion.scoring.metrics import micro
from persuasion.scoring.objective import epoch_key, objective_of
from persuasion.training import batching, checkpoint
from persuasion.training.checked_loss import CheckedLoss
from persuasion.training.encoding import Encoded
from persuasion.training.forward_pass import score, score_examples
from persuasion.training.gradient_sum import GradientSum
from persuasion.training.memory import TokenBudget


class Trainer:
    """Make and run it inside `model.backbone.training_on(train.texts)`.

    With a `last_epoch` it stops there, on the schedule of all its epochs.
    """

    def __init__(
        self,
        model: Network,
        loss: Loss,
        train: Encoded,
        settings: Settings,
        budget: TokenBudget,
        last_epoch: int | None = None,
    ) -> None:
        self.model, self.settings, self.budget = model, settings, budget
        self.loss = CheckedLoss(loss, settings.loss["name"], model.device)
        self.train = train
        self.piece_lengths = [len(text) for text in train.texts]
        self.lengths = np.bincount(train.owners, self.piece_lengths).astype(int).tolist()
        self.targets = torch.from_numpy(train.targets).to(model.device)
        self.term_weights, self.shifts = (
            torch.full_like(self.targets, usual, dtype=torch.float32)
            if given is None
            else torch.from_numpy(given).to(model.device)
            for given, usual in ((train.weights, 1), (train.shifts, 0))
        )
        self.owners = torch.tensor(train.owners, device=model.device)
        self.weights = model.trainable() | self.loss.weights
        self.optimizer = make_optimizer(self.weights, settings)
        self.steps_per_epoch = math.ceil(len(self.train) / settings.effective_batch_size)
        self.scheduled = self.steps_per_epoch * settings.effective_epochs
        self.steps = self.steps_per_epoch * (last_epoch or settings.effective_epochs)
        self.objective, self.first_step = objective_of(settings.metric), 0
        self.score_key = epoch_key(settings.objective)
        self.rank, self.ranks = accelerator().process_index, accelerator().num_processes
        self.gradient_sum = GradientSum(self.weights.values(), self.ranks)

    def fit(
        self,
        validation: Encoded | None,
        taxonomy: Taxonomy,
        path: Path | None,
        record: Callable[[dict[str, float]], None],
    ) -> checkpoint.State:
        """Train from the checkpoint at `path`, if any, and end on the best epoch, or the last."""
        settings, is_main = self.settings, self.rank == 0
        state = checkpoint.restore(path, self.weights, self.optimizer)
        if self._on_any_rank(state.step > 0) and self._on_any_rank(state.step == 0):
            raise UserError(f"Not every process sees {path}. Put output_dir on a shared disk.")
        if state.step and is_main:
            log.info("Resuming after update %d of %d.", state.step, self.steps)
        self.first_step = state.step
        for past in state.history:
            record(past)
        next_save = time.monotonic() + 60 * settings.checkpoint_minutes

        bar = progress("training", self.steps, "update", state.step, show=is_main)
        with bar, HeldSignals() as signals:
            while state.step < self.steps:
                epoch, done = divmod(state.step, self.steps_per_epoch)
                size = settings.effective_batch_size
                for update in batching.updates(len(self.train), size, settings.seed, epoch)[done:]:
                    state.epoch_loss += self.update(update, state.step) * len(update)
                    state.step += 1
                    bar.update()

                    if state.step % self.steps_per_epoch == 0:
                        scores = self.validate(validation, taxonomy) if validation else {}
                        self._close_epoch(state, scores)
                        bar.clear()
                        record(state.history[-1])

                    stopping = self._on_any_rank(bool(signals.held))
                    if path and is_main and (stopping or time.monotonic() >= next_save):
                        checkpoint.save(path, state, self.weights, self.optimizer)
                        next_save = time.monotonic() + 60 * settings.checkpoint_minutes
                    if stopping:
                        accelerator().wait_for_everyone()
                        signals.release()

            checkpoint.load_weights(self.weights, state.best_weights)
            state.best_weights.clear()
            if path and is_main:  # scoring and saving are still to come, and may be cut short
                checkpoint.save(path, state, self.weights, None)
            accelerator().wait_for_everyone()
        return state

    def update(self, examples: Sequence[int], step: int) -> float:
        """One optimiser step on these examples, whatever the ranks and micro-batches."""
        mine = batching.share_of(self.rank, self.ranks, examples, self.lengths)
        # Dropout depends on the step alone, so a resumed run repeats it.
        seeds = np.random.SeedSequence([self.settings.seed, step, self.rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        self.model.train()

        loss = self.budget.attempt(lambda tokens: self.accumulate(mine, len(examples), tokens))
        self.gradient_sum.finish()
        gradients = [weight.grad for weight in self.weights.values() if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients)
        mean_loss, size = torch.stack([sum_over_ranks(loss), norm]).tolist()
        if not math.isfinite(mean_loss + size):
            raise Diverged(
                f"The loss became NaN or infinite at update {step + 1}. Lower lr (now "
                f"{self.settings.effective_lr:g}), add recipe.warmup=0.1, or set precision=fp32."
            )
        if size > (largest := self.settings.recipe.max_grad_norm):
            torch.nn.utils.clip_grads_with_norm_(self.weights.values(), largest, norm)
        set_learning_rates(self.optimizer, step, self.scheduled, self.settings.recipe.warmup)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return float(mean_loss)

    def accumulate(self, examples: Sequence[int], update_size: int, tokens: int) -> Tensor:
        """Set the gradients to these examples' part of the update's mean loss."""
        self.optimizer.zero_grad()
        total = torch.zeros((), device=self.model.device)
        deciding, packs = self._deciding_pieces(examples), self.model.backbone.packs
        batches = list(batching.micro_batches(list(deciding), self.piece_lengths, tokens, packs))
        with self.model.unchanging_weights():
            for rows in batches:
                loss = self._summed_loss(rows, deciding) / update_size
                if rows is batches[-1]:
                    self.gradient_sum.last_backward(loss)
                else:
                    loss.backward()
                total += loss.detach()
        return total

    def _summed_loss(self, rows: Rows, deciding: dict[int, LabelMatrix]) -> Tensor:
        train, pieces = self.train, [piece for row in rows for piece in row]
        batch = Batch.of(rows, train.texts, self.model.pad, self.model.device)
        logits, token_logits = self.model.with_tokens(batch)
        owners = self.owners[batch.examples]
        terms = self.loss(logits + self.shifts[owners], self.targets[owners].float())
        terms = terms * self.term_weights[owners]
        if len(train.texts) > len(train):
            terms = terms * terms.new_tensor(np.array([deciding[piece] for piece in pieces]))
        loss = terms.mean(dim=1).sum()
        if token_logits is not None and train.token_counts[0]:
            loss = loss + self._span_loss(token_logits, batch, pieces)
        return loss

    def _deciding_pieces(self, examples: Sequence[int]) -> dict[int, LabelMatrix]:
        """For each piece that learns, the labels for which it is its text's highest.

        Only that piece has a gradient through the maximum. So a long text is first scored without
        gradients, and its windows need never be in memory together.
        """
        train, labels, found = self.train, self.targets.shape[1], {}
        for example in examples:
            highest, pieces = np.zeros(labels, int), train.pieces(example)
            if len(pieces) > 1:
                texts = [train.texts[piece] for piece in pieces]
                highest = score(self.model, texts, labels, self.budget).argmax(axis=0)
                self.model.train()
            for at, piece in enumerate(pieces):
                if at in highest or train.spans[example] is not None:
                    found[piece] = highest == at
        return found

    def _span_loss(self, logits: Tensor, batch: Batch, pieces: Sequence[int]) -> Tensor:
        """Every token weighs the same, whatever its micro-batch."""
        head = self.model.head
        assert isinstance(head, EvidenceHead)
        targets, known = zip(*map(self.train.token_targets, pieces), strict=True)
        real = batch.owner.flatten() < len(batch)
        lengths = [len(one) for one in targets]
        owners = self.owners[np.repeat(pieces, lengths)]
        terms = functional.binary_cross_entropy_with_logits(
            logits[real] + self.shifts[owners],
            logits.new_tensor(np.concatenate(targets)),
            logits.new_tensor(np.repeat(known, lengths, axis=0)) * self.term_weights[owners],
            reduction="none",
        )
        tokens_a_text = self.train.token_counts[0] / len(self.train)
        return head.span_weight * terms.mean(dim=1).sum() / tokens_a_text

    def validate(self, validation: Encoded, taxonomy: Taxonomy) -> dict[str, float]:
        # Ranks fill separate rows, which are summed: `gather` would repeat examples.
        mine = list(range(self.rank, len(validation), self.ranks))
        scores = np.zeros(validation.targets.shape, dtype=np.float32)
        output = score_examples(self.model, validation, mine, self.budget)
        scores[mine] = output.scores
        scores = self._summed(scores)

        fixed = self.settings.recipe.epoch_threshold
        grid = thresholds.PAPER_GRID if fixed is None else [fixed]
        gold, objective = validation.targets, self.objective
        if decisions.is_single(self.settings.threshold):
            predicted = decisions.single(taxonomy, scores, gold)(scores)
        else:
            counted = thresholds.of_known_labels(taxonomy, scores, gold)
            chosen = thresholds.shared(taxonomy, counted, gold, grid=grid, objective=objective)
            predicted = thresholds.decide(taxonomy, scores, chosen)
        names = ("validation_hP", "validation_hR", "validation_hF1")
        found = dict(zip(names, micro(gold, predicted), strict=True))
        found[objective.epoch_key] = objective.measure(taxonomy, gold, predicted)
        if self.train.examples and any(self.train.spans) and any(validation.spans):
            decision = Decision(taxonomy, np.zeros(0), span_labels=self.train.examples.span_labels)
            gold_spans = [validation.spans[row] for row in mine]
            given = (predicted & validation.known)[mine]
            tallies = decision.span_tallies(output.words or (), given, gold_spans)
            totals = self._summed(tallies.sum(axis=1).astype(np.float32))
            found[epoch_key(spans.SPAN_F1)] = float(spans.f1_of(totals).max())
        return found

    def kept(self, state: checkpoint.State) -> dict[str, float]:
        """The epoch whose weights stay."""
        return state.history[-1] if self.settings.recipe.last_epoch else state.best(self.score_key)

    def _summed(self, values: np.ndarray) -> np.ndarray:
        return sum_over_ranks(torch.from_numpy(values).to(self.model.device)).cpu().numpy()

    def _close_epoch(self, state: checkpoint.State, scores: dict[str, float]) -> None:
        loss, state.epoch_loss = state.epoch_loss / len(self.train), 0.0
        lr = self.optimizer.param_groups[0]["lr"]
        state.history.append({"epoch": len(state.history) + 1, "loss": loss, "lr": lr, **scores})
        if scores and self.kept(state) is state.history[-1]:
            self._keep_as_best(state.best_weights, is_last=state.step == self.steps)

    def _keep_as_best(self, best: dict[str, Tensor], is_last: bool) -> None:
        if is_last:  # the model itself has them
            return best.clear()
        for name, weight in self.weights.items():
            if name not in best:
                best[name] = torch.empty(weight.shape, dtype=weight.dtype)
            best[name].copy_(weight.detach())

    def _on_any_rank(self, flag: bool) -> bool:
        return bool(sum_over_ranks(torch.tensor(float(flag), device=self.model.device)))


def make_optimizer(weights: dict[str, torch.nn.Parameter], settings: Settings) -> torch.optim.AdamW:
    """Biases and norms, the weights with one axis, get no decay."""
    recipe = settings.recipe
    groups: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
    for name, weight in weights.items():
        factor = recipe.head_lr_factor if name.startswith(("head.", "loss.")) else 1.0
        decay = recipe.weight_decay if weight.ndim > 1 else 0.0
        groups.setdefault((settings.effective_lr * factor, decay), []).append(weight)
    return torch.optim.AdamW(
        [
            {"params": own, "peak_lr": lr, "weight_decay": decay}
            for (lr, decay), own in groups.items()
        ],
        fused=settings.fast or None,
    )


def set_learning_rates(
    optimizer: torch.optim.Optimizer, step: int, steps: int, warmup: float
) -> None:
    """Linear up over the first `warmup` share of the steps, then linear down to 0."""
    rising = math.ceil(warmup * steps)
    factor = step / rising if step < rising else (steps - step) / (steps - rising)
    for group in optimizer.param_groups:
        group["lr"] = group["peak_lr"] * factor
