"""This module picks runs by conditions such as `head=flat`."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import product, starmap
from pathlib import Path

from persuasion.base.errors import UserError, did_you_mean
from persuasion.catalog.run_names import is_run_or_model
from persuasion.runs.choices import choices_with_repeats
from persuasion.runs.folder import Run


def matching(runs: Sequence[Run], conditions: Sequence[str]) -> list[Run]:
    """Return the runs that meet all conditions, each `key=a,b` or `key!=a,b`, with any `*`.

    `tags=a,b` asks for either tag, and `tags=` for a run without one.
    """

    def fits(value: str, wanted: str) -> bool:
        try:
            return float(value) == float(wanted)
        except ValueError:
            return value == wanted or (bool(value) and fnmatchcase(value.lower(), wanted.lower()))

    facts = [facts_of(run) for run in runs] if conditions else [{}] * len(runs)
    remaining = list(zip(runs, facts, strict=True))
    for condition in conditions:
        if not (parsed := re.fullmatch(r"(.+?)(!?)=(.*)", condition)):
            raise UserError(f"{condition!r} is no filter. Write key=value, or key!=value.")
        key, negated, values = parsed.groups()
        if key not in (keys := {key for run_facts in facts for key in run_facts}):
            raise UserError(f"No run has a setting {key!r}.{did_you_mean(key, keys)}")
        alternatives = [values, *(values.strip("[]") if key == "tags" else values).split(",")]
        remaining = [
            (run, run_facts)
            for run, run_facts in remaining
            if any(starmap(fits, product(run_facts.get(key, ()), alternatives))) != bool(negated)
        ]
    return [run for run, _ in remaining]


def facts_of(run: Run) -> dict[str, list[str]]:
    """Return the run's values for each key of a filter. Only `tags` may have several."""
    weights = "yes" if run.model.is_dir() else "no"
    facts = choices_with_repeats(run) | {"state": run.state, "weights": weights, "note": run.note}
    return {key: [value] for key, value in facts.items()} | {"tags": run.tags or [""]}


def names_and_conditions(words: Sequence[str], output_dir: Path) -> tuple[list[str], list[str]]:
    """Sort a command's words into names and filters. A run's folder may have `=` in its name."""
    names = [
        word
        for word in words
        if "=" not in word or is_run_or_model(Path(word)) or is_run_or_model(output_dir / word)
    ]
    return names, [word for word in words if word not in names]
