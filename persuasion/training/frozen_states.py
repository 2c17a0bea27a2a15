"""The output of frozen layers is computed once, and kept on disk for every process.

A frozen part has a folder of shards. A shard appears whole and never changes, and readers map it.
So any number of processes may read, write and delete at once.
"""

import hashlib
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from persuasion.base.cache import frozen_dir, frozen_shards
from persuasion.base.console import log, progress
from persuasion.base.files import atomic, digest, free_space, remove, remove_abandoned
from persuasion.execution import locks
from persuasion.models.base_tokenizer import Tokens
from persuasion.models.batch import Batch, Rows
from persuasion.models.freezing import Compute
from persuasion.models.network import Network
from persuasion.training.forward_pass import map_micro_batches
from persuasion.training.memory import TokenBudget

SHARD_FORMAT = 1
SHARD_TOKENS = 16_384  # what a kill can lose, and what is in memory at once
LOTS = 8  # texts fall into so many, each with a lock, so that processes share the work
SPARE_BYTES = 2 * 10**9  # of the disk stay free, for checkpoints and weights


def frozen_states(model: Network, budget: TokenBudget, texts: Sequence[Tokens]) -> list[Tensor]:
    """Return the frozen part's output for each text, [tokens, D], on the host."""

    def forward(rows: Rows) -> list[Tensor]:
        assert model.backbone.frozen
        with model.autocast():
            return model.backbone.frozen.on_host(Batch.of(rows, texts, model.pad, model.device))

    return map_micro_batches(forward, texts, budget, model.backbone.packing)


class StatesOnDisk:
    """The cache maps a text's tokens to its states, in files that all processes share.

    `maker` is all that the states depend on. `room` bounds the shards of all makers together.
    """

    def __init__(
        self,
        maker: object,
        room: float,
        token_bytes: int,
        writable: bool = True,
        shard_tokens: int = SHARD_TOKENS,
    ) -> None:
        self.shard_tokens = shard_tokens
        self.folder = frozen_dir() / digest([SHARD_FORMAT, maker])
        self.room, self.token_bytes, self.writable = room, token_bytes, writable
        self._places: dict[bytes, tuple[Any, int, int]] = {}  # a mapped shard, and the rows in it
        self._mapped: set[Path] = set()

    def get(self, text: Tokens) -> Tensor | None:
        if (place := self._places.get(_name_of(text))) is None:
            return None
        states, start, end = place
        return states[start:end]

    def fill(self, texts: Sequence[Tokens], compute: Compute) -> None:
        """Store the states of these texts, as far as there is room.

        Whatever is left out is computed each time that it is needed.
        """
        missing = {_name_of(text): text for text in texts}
        self._find(missing, set())
        if not (missing and self.writable):
            return
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            remove_abandoned(self.folder)
            self._add(missing, compute)
        except (OSError, SafetensorError) as error:
            self.writable = False
            log.warning("Not all frozen states are cached, so training is slower: %s", error)

    def _add(self, missing: dict[bytes, Tokens], compute: Compute) -> None:
        lots, looked_at = sorted({name[0] % LOTS for name in missing}), set[Path]()
        with progress("frozen layers", total := len(missing), "text") as bar:
            while lots:
                lock_of = {lot: FileLock(self.folder / f".{lot}.lock") for lot in lots}
                lot = next((lot for lot in lots if locks.try_to_take(lock_of[lot])), None)
                if lot is None:  # others have all the rest
                    lock_of[lot := lots[0]].acquire()
                try:
                    self._find(missing, looked_at)
                    in_lot = {name: text for name, text in missing.items() if name[0] % LOTS == lot}
                    for shard in _in_shards(in_lot, self.shard_tokens):
                        self._write(shard, compute)
                        self._find(missing, looked_at)
                        bar.update(total - len(missing) - bar.n)
                finally:
                    lock_of[lot].release()
                lots.remove(lot)

    def _find(self, missing: dict[bytes, Tokens], looked_at: set[Path]) -> None:
        """Map the shards that have missing texts, and take those texts out of `missing`."""
        for name in missing.keys() & self._places.keys():
            del missing[name]
        for path in sorted(set(self.folder.glob("*.safetensors")) - looked_at) if missing else ():
            looked_at.add(path)
            with suppress(OSError):  # another process may have removed it
                try:
                    self._map(path, missing)
                except SafetensorError:
                    remove(path)

    def _map(self, path: Path, missing: dict[bytes, Tokens]) -> None:
        try:
            shard = safe_open(path, "pt")
        except RuntimeError as error:  # torch's word for a file that has just gone
            raise OSError(error) from error
        names = map(bytes, shard.get_tensor("names").numpy())
        bounds, states = pairwise(shard.get_tensor("bounds").tolist()), shard.get_slice("states")
        for name, (start, end) in zip(names, bounds, strict=True):
            if missing.pop(name, None) is not None:
                self._places[name] = states, start, end
                self._mapped.add(path)
        if path in self._mapped:
            os.utime(path)  # the least recently used go first

    def _write(self, texts: dict[bytes, Tokens], compute: Compute) -> None:
        bounds = [0, *accumulate(map(len, texts.values()))]
        size = bounds[-1] * self.token_bytes + 24 * len(texts) + 512
        self._make_room(size)  # first, so that nothing is computed in vain
        tensors = {
            "states": torch.cat(compute(list(texts.values()))),
            "names": torch.tensor(list(map(list, texts)), dtype=torch.uint8),
            "bounds": torch.tensor(bounds),
        }
        with FileLock(frozen_dir() / ".lock"):
            self._make_room(size)
            with atomic(self.folder / f"{uuid.uuid4().hex}.safetensors") as scratch:
                save_file(tensors, scratch, {"format": str(SHARD_FORMAT)})

    def _make_room(self, size: int) -> None:
        shards = frozen_shards()
        used = sum(shards.values())
        excess = used + size - min(self.room, used + free_space(self.folder) - SPARE_BYTES)
        spare = {path: length for path, length in shards.items() if path not in self._mapped}
        if excess > sum(spare.values()):
            raise OSError(f"{frozen_dir()} is full. Raise cache_gb, or free some disk space.")
        for path, length in spare.items():
            if excess > 0:
                remove(path)
                excess -= length


def _name_of(text: Tokens) -> bytes:
    return hashlib.blake2b(np.array(text, "<i8").tobytes(), digest_size=16).digest()


def _in_shards(texts: dict[bytes, Tokens], shard_tokens: int) -> Iterator[dict[bytes, Tokens]]:
    shard: dict[bytes, Tokens] = {}
    tokens = 0
    for name, text in texts.items():
        shard[name], tokens = text, tokens + len(text)
        if tokens >= shard_tokens:
            yield shard
            shard, tokens = {}, 0
    if shard:
        yield shard
