"""This module tidies texts before they are tokenised. `spaces` and `blank` are not the paper's."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from persuasion.config import parts
from persuasion.config.settings import Part

Style = Callable[[str], str]

# The English files of 2024 often write a line break as backslash and n, with one backslash or two.
WRITTEN_BREAK = re.compile(r"\\{1,2}n")
BREAKS_AND_SPACES = re.compile(rf"(?:{WRITTEN_BREAK.pattern}|\s)+")
CODE = re.compile(
    r"""\\(?![nrtux'"\\/])\w  # a backslash that escapes nothing
    | (?:\b[A-Za-z]:|[%$({]|\s)\\{1,2}n[a-z]  # C:\new, $\nabla$
    | \\n[a-z]\w*(?:\.[a-z]{2,4}\b|\{)  # my\notes.txt, \newcommand{
    | \\n["'][,);]  # print("a\n")""",
    re.VERBOSE,
)
TAKE_WRITTEN_BREAKS = ("cleaned", "all_lower")


def writes_breaks(texts: Sequence[str]) -> bool:
    """Return whether backslash and n are a line break in these texts, and not paths or code."""
    with_backslash = [text for text in texts if "\\n" in text]
    return 2 * sum(not CODE.search(text) for text in with_backslash) > len(with_backslash)


def with_real_breaks(text: str) -> str:
    """Make written-out line breaks real, while every other character stays in its place."""
    return WRITTEN_BREAK.sub(lambda match: "\n".rjust(len(match[0])), text)


def takes_written_breaks(style: Part) -> bool:
    return style.get("_target_") in [f"{__name__}.{name}" for name in TAKE_WRITTEN_BREAKS]


def style_of(style: Part, written_breaks: bool) -> Style:
    """Return the function of a style, told whether the data writes its line breaks out."""
    options = {"written_breaks": written_breaks} if takes_written_breaks(style) else {}
    return partial(parts.bind_options(style), **options)


def raw(text: str) -> str:
    """Leave the text as it is."""
    return text


def spaces(text: str) -> str:
    """Make each run of white space one space, and strip the ends."""
    return " ".join(text.split())


def cleaned(text: str, written_breaks: bool = True) -> str:
    """Even out white space, and with it any written-out line breaks."""
    return spaces(WRITTEN_BREAK.sub(" ", text) if written_breaks and "\\n" in text else text)


def all_lower(text: str, written_breaks: bool = True) -> str:
    """Clean the text, and put it in lower case."""
    return cleaned(text, written_breaks).lower()


def blank(text: str) -> str:
    """Drop the text, for a model that sees only the image."""
    return ""
