"""This module opens a saved model, an ensemble or an ONNX export from its folder."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from persuasion.config import parts
from persuasion.config.settings import Settings
from persuasion.data.styles import style_of
from persuasion.data.taxonomy import Taxonomy
from persuasion.execution import hardware
from persuasion.formats.run_files import OWN_CODE
from persuasion.formats.saved_model import (
    SHARED,
    WEIGHTS,
    member_folders,
    model_folder,
    opening,
    read_description,
)
from persuasion.formats.trust import Untrusted, check_configs, check_files
from persuasion.hub import import_bitsandbytes
from persuasion.inference.model import Model
from persuasion.predictors.styled import Styled
from persuasion.systems.base import System

TRUST = "--trust-code (in Python, trust_code=True)"


def load(path: Path | str, trust_code: bool = False, precision: str | None = None) -> Model:
    """Open the model in a folder, refusing one that would run foreign code without `trust_code`."""
    return _open(Path(path).expanduser(), trust_code, precision, None, {})


def _open(
    path: Path,
    trust_code: bool,
    precision: str | None,
    shared: Path | None,
    frozen_graphs: dict[Path, Any],
) -> Model:
    """Open a model. An ensemble's members share the files in `shared`, and `frozen_graphs`."""
    with opening(folder := model_folder(path), TRUST):
        if not trust_code:
            check_files(folder)
        description = read_description(folder)
        predictor, system, members = None, None, []
        if description["kind"] == "onnx":
            from persuasion.inference.onnx_model import open_onnx

            predictor = open_onnx(folder, description, shared, frozen_graphs)
        elif description["kind"] == "ensemble":
            for place in member_folders(folder, description["members"]):
                members.append(_open(place, trust_code, precision, folder / SHARED, frozen_graphs))
            systems = [member.system for member in members if member.system]
            for position, later in enumerate(systems):
                any(map(later.share_with, systems[:position]))  # with the first that fits
        else:
            system = _load_system(folder, description, trust_code, precision, shared)
            style = style_of(system.settings.style, description["written_breaks"])
            predictor = Styled(system, style)
        return Model(folder, description, predictor, system, members, trust_code)


def _load_system(
    folder: Path,
    description: dict[str, Any],
    trust_code: bool,
    precision: str | None,
    shared: Path | None,
) -> System:
    has_a_base = (folder / WEIGHTS / "base.json").exists()  # which fp32 would make twice as large
    trained_in = None if precision or has_a_base else description["settings"].get("precision")
    lacks_bf16 = trained_in == "bf16" and hardware.emulates_bf16()
    if lacks_bf16 or (trained_in == "int8" and not hardware.has_int8()):
        precision = "fp32"
    override = {"precision": precision} if precision else {}
    settings = Settings.from_dict(description["settings"] | override)
    if settings.model.quantize and has_a_base:
        import_bitsandbytes()
    if not trust_code:
        _refuse_foreign_code(settings)
        check_configs(folder / WEIGHTS)
    restore = "Restore it"
    if (code_copy := folder.parent / OWN_CODE).is_dir():
        restore += f" from {code_copy}, put that folder first on PYTHONPATH"
    for part in settings.parts.values():
        parts.require_same_code(part, f"{folder} was trained", f"{restore}, or train again.")
    system: System = parts.build(settings.system, settings, Taxonomy(description["taxonomy"]))
    system.remember = False  # predicting leaves no trace of the texts
    system.shared = shared
    if not (precision or has_a_base):  # only a model that was made in fp32 has stored `auto`
        system.auto_precision = "fp32"
    system.load(folder / WEIGHTS)
    return system


def _refuse_foreign_code(settings: Settings) -> None:
    foreign = ["its base model's own code"] if settings.model.trust_remote_code else []
    for group in ("system", "head", "style", "vision"):
        part = getattr(settings, group)  # a report's baseline has no head
        if "_target_" in part and part["_target_"] not in parts.shipped_targets(group):
            foreign.append(part["_target_"])
    host = urlsplit(url := str(settings.system.get("base_url") or "")).hostname
    is_local = host in ("127.0.0.1", "localhost", "::1")
    if url and not is_local and url != os.environ.get("OPENAI_BASE_URL"):
        raise Untrusted(f"would send your texts, and any OPENAI_API_KEY, to {host}")
    if foreign:
        raise Untrusted(f"would run {' and '.join(foreign)}")
