"""Whether a report's runs may be compared with the papers'."""

from dataclasses import asdict
from typing import Any

from persuasion import parts
from persuasion.config import LoraConfig, RecipeConfig, flattened
from persuasion.reports.groups import BASELINES
from persuasion.reports.published import VARIANTS, grid_rows
from persuasion.reports.selection import Selection

SCHEDULE = ("lr", "epochs", "batch_size")
PAPER_DATA = {
    "data": {"name": "semeval2024", "taxonomy": None, "label_map": None},
    "limit": None,
    "fold": None,
}
MOST_NAMED = 8


def warnings_for(selection: Selection) -> list[str]:
    results = [run.result for run in selection.runs]
    settings = [result["settings"] for result in results if result["kind"] == "run"]
    settings += [entry.settings for entry in selection.missing]
    settings = [one for one in settings if one["system"]["name"] not in BASELINES] or settings
    found = [f"data={r['data']['name']}" for r in results if r["data"]["name"] != "semeval2024"]
    found += [one.replace("data.name=", "data=") for each in settings for one in departures(each)]
    found += ["LLaMA without 4 bits" for result in results if _lacks_quantisation(result)]
    found = [one for one in dict.fromkeys(found) if one != "data=auto"]
    named = ", ".join(found[:MOST_NAMED]) + (", and more" if len(found) > MOST_NAMED else "")
    warnings = [f"Not comparable with the paper: these runs have {named}."] if found else []
    return warnings + list(dict.fromkeys(filter(None, (r["data"]["caveat"] for r in results))))


def departures(settings: dict[str, Any]) -> list[str]:
    """How the settings differ from the paper's, beyond the choices that the paper varies."""
    system = settings["system"]["name"]
    expected: dict[str, Any] = dict(PAPER_DATA)
    if system == "finetune":
        expected |= _wunderle(settings["model"])
    elif system.startswith("fralak"):
        expected |= _laken()
    found = flattened(settings)
    wanted = flattened(expected).items()
    return [f"{key}={found[key]}" for key, value in wanted if found.get(key, value) != value]


def _lacks_quantisation(result: dict[str, Any]) -> bool:
    """The settings ask for 4 bits, but what counts is whether bitsandbytes was there."""
    quantized = result.get("identity", {}).get("training", {}).get("quantized")
    return quantized is False and result["settings"]["model"]["alias"].startswith("llama")


def _wunderle(model: dict[str, Any]) -> dict[str, Any]:
    recipe = asdict(RecipeConfig())  # its defaults are the paper's
    del recipe["name"], recipe["model_lr"]
    rates = {row["model"]: float(row["lr"]) for table in "45" for row in grid_rows(table)}
    name = model["hub_id"] if model["alias"] in rates else "a model of the paper"
    return {
        "model": {
            "name": name,
            "start_from": None,
            "max_length": 512,
            "dropout": None,
            "lora": asdict(LoraConfig()),
        },
        **{key: recipe.pop(key) for key in SCHEDULE},
        "lr": rates.get(model["alias"], RecipeConfig.lr),
        "recipe": recipe,
        "train_on": ["train"],
        "threshold": parts.shipped("threshold", "global"),
        "head": {"dense": True},
    }


def _laken() -> dict[str, Any]:
    shipped = parts.shipped("system", "fralak")
    varied = {"name", *(key for variant in VARIANTS.values() for key in variant)}
    system = {key: value for key, value in shipped["system"].items() if key not in varied}
    return {"system": system, **{key: shipped[key] for key in SCHEDULE}}
