"""This module picks runs by conditions such as `head=flat`."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from persuasion.base.errors import UserError, did_you_mean
from persuasion.runs.choices import choices_with_repeats
from persuasion.runs.folder import Run

if TYPE_CHECKING:
    pass
from persuasion.catalog.run_names import is_run_or_model


def matching(runs: Sequence[Run], conditions: Sequence[str]) -> list[Run]:
    """Return the runs that meet all conditions, each `key=a,b` or `key!=a,b`, with any `*`."""

    def fits(value: str, wanted: str) -> bool:
        try:
            return float(value) == float(wanted)
        except ValueError:
            return value == wanted or fnmatchcase(value.lower(), wanted.lower())

    facts = [facts_of(run) for run in runs] if conditions else [{}] * len(runs)
    remaining = list(zip(runs, facts, strict=True))
    for condition in conditions:
        if not (parsed := re.fullmatch(r"(.+?)(!?)=(.*)", condition)):
            raise UserError(f"{condition!r} is no filter. Write key=value, or key!=value.")
        key, negated, values = parsed.groups()
        if key not in (keys := {key for run_facts in facts for key in run_facts}):
            raise UserError(f"No run has a setting {key!r}.{did_you_mean(key, keys)}")
        alternatives = [values, *values.split(",")]
        remaining = [
            (run, run_facts)
            for run, run_facts in remaining
            if (key in run_facts and any(fits(run_facts[key], value) for value in alternatives))
            != bool(negated)
        ]
    return [run for run, _ in remaining]


def facts_of(run: Run) -> dict[str, str]:
    weights = "yes" if run.model.is_dir() else "no"
    return choices_with_repeats(run) | {"state": run.state, "weights": weights}


def names_and_conditions(words: Sequence[str], output_dir: Path) -> tuple[list[str], list[str]]:
    """Sort a command's words into names and filters. A run's folder may have `=` in its name."""
    names = [
        word
        for word in words
        if "=" not in word or is_run_or_model(Path(word)) or is_run_or_model(output_dir / word)
    ]
    return names, [word for word in words if word not in names]
