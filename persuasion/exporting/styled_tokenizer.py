"""This module builds a model's style into its tokenizer, so that other libraries take raw text."""

import sys
from typing import Any

from persuasion.base.errors import CannotExport
from persuasion.config import parts
from persuasion.config.settings import Part
from persuasion.exporting.source import fine_tuned
from persuasion.inference.model import Model


def style_name(style: Part) -> str:
    """Return the name of the style's function, or refuse one that no tokenizer can apply."""
    if not parts.is_ours(style):
        raise CannotExport(f"its style, {style['name']}, is Python code of your own")
    if (name := style["_target_"].rpartition(".")[2]) == "blank":
        raise CannotExport("with style=blank, it reads no text")
    return str(name)


def with_style(model: Model) -> dict[str, Any]:
    """Return the tokenizer as JSON, with a normalizer of two steps: the style, and its own."""
    system = fine_tuned(model)
    if not system.tokenizer.has_offsets:
        raise CannotExport("its tokenizer is not one of the `tokenizers` library")
    stored = system.tokenizer.as_json()
    style_steps = _steps(style_name(system.settings.style), model.description["written_breaks"])
    normalizer = _sequence([_sequence(style_steps), stored["normalizer"] or _sequence([])])
    return stored | {"normalizer": normalizer, "padding": None, "truncation": None}


def _steps(style: str, written_breaks: bool = True) -> list[dict[str, Any]]:
    spaces = (code for code in range(sys.maxunicode) if chr(code).isspace())  # as Python has them
    space = "[" + "".join(f"\\x{{{code:x}}}" for code in spaces) + "]"
    gap = space if style == "spaces" or not written_breaks else rf"(?:\\{{1,2}}n|{space})"
    evened = [_replace(f"{gap}+", " "), {"type": "Strip", "strip_left": True, "strip_right": True}]
    lowered = [_replace(r"(?<=\p{L})Σ(?!\p{L})", "ς"), {"type": "Lowercase"}]
    return {"raw": [], "spaces": evened, "cleaned": evened, "all_lower": evened + lowered}[style]


def _replace(pattern: str, content: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def _sequence(steps: list[dict[str, Any]]) -> dict[str, Any]:
    return {"type": "Sequence", "normalizers": steps}
