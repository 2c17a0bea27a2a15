"""This module checks whether a report's runs may be compared with a paper's.

Every setting is held against the paper's, so a new one counts unless it is exempted here.
"""

from dataclasses import replace
from typing import Any

from persuasion.config import parts
from persuasion.config.settings import EXECUTION_KEYS, Settings, flatten
from persuasion.formats.result import Result
from persuasion.reports.document import NOT_COMPARABLE
from persuasion.reports.published import GRID_AXES, VARIANTS, grid_rows
from persuasion.reports.selection import Selection
from persuasion.runs.choices import FINE_TUNING, SCHEDULE
from persuasion.runs.groups import BASELINES

MOST_NAMED = 12
PAPERS_DATA = "semeval2024"
EXEMPT = (
    *EXECUTION_KEYS,
    *("seed", "translate"),  # the papers vary them, and the tables show them
    *("calibrate", "span_edge", "data.group_column"),  # they change no label
    "precision",  # it changes them only by rounding
    *("model.alias", "model.hub_id", "recipe.name", "recipe.model_lr"),
    *(f"recipe.{key}" for key in SCHEDULE),  # the values in use are compared
)
NAMED_CHOICES = ("system", "teacher", "vision", "threshold", "metric")


def warnings_for(selection: Selection) -> list[str]:
    """Return a warning that names how the runs differ from the paper's, if they do."""
    results = [run.record for run in selection.runs]
    cells = [_as_run(result) for result in results if result.kind == "run"]
    cells += [Settings.from_dict(cell.settings) for cell in selection.missing]
    cells = [cell for cell in cells if cell.system["name"] not in BASELINES] or cells
    corpora, is_lakens = (result.data.name for result in results), selection.sweep == "fralak"
    differences = [f"data={name}" for name in corpora if name != PAPERS_DATA]
    differences += [words for cell in cells for words in departures(cell, is_lakens)]
    differences += ["LLaMA without 4 bits" for result in results if _lacks_quantisation(result)]
    differences = [words for words in dict.fromkeys(differences) if words != "data=auto"]
    listing = ", ".join(differences[:MOST_NAMED])
    listing += ", and more" if len(differences) > MOST_NAMED else ""
    return [f"{NOT_COMPARABLE}: these runs have {listing}."] if differences else []


def departures(settings: Settings, is_lakens: bool = False) -> list[str]:
    """Return how the settings differ from the paper's, beyond the choices that the paper varies."""
    papers, exempt = _laken(settings) if is_lakens else _wunderle(settings)
    if settings.system["name"] in BASELINES:
        exempt += ("system", *FINE_TUNING, *SCHEDULE)
    used, expected = flatten(settings.to_dict()), flatten(papers.to_dict())
    replaced = [key for key in NAMED_CHOICES if used[f"{key}.name"] != expected[f"{key}.name"]]

    def is_under(key: str, parents: Any) -> bool:
        return any(key == parent or key.startswith(f"{parent}.") for parent in parents)

    keys = [
        key
        for key, value in used.items()
        if value != expected.get(key) and not is_under(key, (*EXEMPT, *exempt))
        if key.endswith(".name") or not is_under(key, replaced)  # its options go with a choice
    ]
    keys.sort(key=lambda key: key.startswith("recipe."))  # another recipe brings many
    short_keys = {f"{group}.name": group for group in ("data", *NAMED_CHOICES)}
    return [f"{short_keys.get(key, key)}={used[key]}" for key in keys]


def _as_run(result: Result) -> Settings:
    """Return a run's settings, without windows if its corpus had no long text to need them."""
    settings, identity = result.settings, result.identity
    if "windows" in identity or "windows" in identity["training"]:
        return settings
    return replace(settings, model=replace(settings.model, windows=False))


def _lacks_quantisation(result: Result) -> bool:
    """Return whether LLaMA ran without 4 bits, as it does where bitsandbytes is missing."""
    quantized = result.identity["training"].get("quantized")
    return quantized is False and result.settings.model.alias.startswith("llama")


def _papers_settings(**values: Any) -> Settings:
    """Return the paper's settings with these values. The defaults are the paper's already."""
    defaults = {
        "data": {"name": PAPERS_DATA},
        "threshold": parts.shipped_part("threshold", "global"),
    }
    return Settings.from_dict(defaults | values)


def _wunderle(settings: Settings) -> tuple[Settings, tuple[str, ...]]:
    """Return the paper's settings for that cell, and the keys that its tables leave open."""
    rows, alias = [row for table in "45" for row in grid_rows(table)], settings.model.alias
    rates = {row["model"]: float(row["lr"]) for row in rows}
    model = (
        parts.shipped_part("model", alias) if alias in rates else {"hub_id": "none of the paper's"}
    )
    choices = {axis: getattr(settings, axis)["name"] for axis in GRID_AXES[1:]}
    published = [axis for axis, name in choices.items() if any(row[axis] == name for row in rows)]
    papers = _papers_settings(
        system=parts.shipped_part("system", "finetune"),
        model=model | {"name": model["hub_id"], "windows": False},
        lr=rates.get(alias),
        **{axis: parts.shipped_part(axis, choices[axis]) for axis in published},
    )
    # Another style, loss or head gets a row of its own, with no published score beside it.
    return papers, tuple(axis for axis in choices if axis not in published)


def _laken(settings: Settings) -> tuple[Settings, tuple[str, ...]]:
    """Return the paper's settings, and the keys that its tables vary or its system never reads."""
    shipped = parts.shipped_part("system", "fralak")
    is_lakens = settings.built_in_system == "Fralak"
    papers = _papers_settings(
        system=shipped["system"] | ({"name": settings.system["name"]} if is_lakens else {}),
        style=parts.shipped_part("style", "raw"),
        model=vars(settings.model) | {"windows": False},
        **{key: shipped[key] for key in SCHEDULE},
    )
    varied = {f"system.{key}" for variant in VARIANTS.values() for key in variant}
    return papers, ("train_on", "head", "loss", "recipe", *varied)
