"""The two hashes of a run: one for its result, and a narrower one for its trained weights."""

import copy
from typing import Any

from persuasion import parts
from persuasion.config import Settings
from persuasion.data.examples import Corpus, Split
from persuasion.files import digest
from persuasion.systems.base import System

# A setting that a later release adds is listed here by its path in the identity, with the value
# that gives the earlier behaviour. At that value it is left out, so finished runs keep their hash.
ADDED_LATER: dict[tuple[str, ...], Any] = {}


def run_identity(
    settings: Settings, system: System, corpus: Corpus, translator: dict[str, Any] | None
) -> dict[str, Any]:
    """All that changes the result. Paths, devices and launchers do not."""
    options = parts.identity(settings.system).items()
    return without_later_defaults(
        {
            "training": {
                "system": {key: value for key, value in options if key not in system.located},
                **system.identity(),
                "seed": settings.seed,
                "taxonomy": digest(corpus.taxonomy.to_dict()),
            },
            "data": corpus.content_hash,
            "style": parts.identity(settings.style),
            "threshold": parts.identity(settings.threshold),
            "translate": translator,
        }
    )


def training_key(identity: dict[str, Any], system: System, train: Split, validation: Split) -> str:
    """Of styled splits. Validation counts, since it picks the epoch; ids do not."""
    seen = [
        [inputs_hash(system, split), [sorted(labels) for labels in split.gold]]
        for split in (train, validation)
    ]
    return digest([identity["training"], seen])


def inputs_hash(system: System, split: Split) -> str:
    return digest(list(system.encode(split.texts)))


def without_later_defaults(identity: dict[str, Any]) -> dict[str, Any]:
    identity = copy.deepcopy(identity)
    for (*parents, key), neutral in ADDED_LATER.items():
        holder = identity
        for parent in parents:
            holder = holder.get(parent) or {}
        if key in holder and holder[key] == neutral:
            del holder[key]
    return identity
