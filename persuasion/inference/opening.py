"""Opening a saved model, an ensemble or an ONNX export."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from persuasion.base.errors import import_extra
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
from persuasion.inference.model import Model
from persuasion.predictors.styled import Styled
from persuasion.systems.base import System

TRUST = "--trust-code (in Python, trust_code=True)"


def load(
    path: Path | str,
    trust_code: bool = False,
    precision: str | None = None,
    shared: Path | None = None,
) -> Model:
    """`shared` is where the model's ensemble keeps the files that its members share."""
    model = _open(model_folder(Path(path).expanduser()), trust_code, precision, shared)
    model.is_trusted = trust_code
    return model


def _open(folder: Path, trust_code: bool, precision: str | None, shared: Path | None) -> Model:
    with opening(folder, TRUST):
        if not trust_code:
            check_files(folder)
        description = read_description(folder)
        if description["kind"] == "onnx":
            from persuasion.inference.onnx_model import open_onnx

            return Model(folder, description, open_onnx(folder, description, shared))
        if description["kind"] == "ensemble":
            folders = member_folders(folder, description["members"])
            members = [load(one, trust_code, precision, folder / SHARED) for one in folders]
            systems = [member.system for member in members if member.system]
            for at, system in enumerate(systems):
                any(map(system.share_with, systems[:at]))
            return Model(folder, description, members=members)
        system = _system(folder, description, trust_code, precision, shared)
        style = style_of(system.settings.style, description["written_breaks"])
        return Model(folder, description, Styled(system, style), system)


def _system(
    folder: Path,
    description: dict[str, Any],
    trust_code: bool,
    precision: str | None,
    shared: Path | None,
) -> System:
    has_a_base = (folder / WEIGHTS / "base.json").exists()  # which fp32 would make twice as large
    trained_in = None if precision or has_a_base else description["settings"].get("precision")
    if (trained_in == "bf16" and hardware.emulates_bf16()) or (
        trained_in == "int8" and not hardware.has_int8()
    ):
        precision = "fp32"
    settings = Settings.from_dict(
        description["settings"] | ({"precision": precision} if precision else {})
    )
    if settings.model.quantize and has_a_base:
        import_extra("bitsandbytes", "quantize")
    if not trust_code:
        _refuse_foreign_code(settings)
        check_configs(folder / WEIGHTS)
    for part in settings.parts.values():
        copy = folder.parent / OWN_CODE
        restore = (
            f"Restore it from {copy}, put that folder first on PYTHONPATH"
            if copy.is_dir()
            else "Restore it"
        )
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
    if (
        url
        and host not in ("127.0.0.1", "localhost", "::1")
        and url != os.environ.get("OPENAI_BASE_URL")
    ):
        raise Untrusted(f"would send your texts, and any OPENAI_API_KEY, to {host}")
    if foreign:
        raise Untrusted(f"would run {' and '.join(foreign)}")
