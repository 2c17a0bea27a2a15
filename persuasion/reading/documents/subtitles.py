"""This module joins the cues of subtitles into the sentences that were spoken."""

import re
from io import StringIO
from itertools import pairwise
from typing import Any

from persuasion.base.errors import import_extra
from persuasion.reading.data_file import DataFile
from persuasion.reading.documents.passages import (
    BOUNDARIES,
    EXTRA,
    SENTENCE_END,
    Paragraph,
    Unreadable,
    check_marks,
)

NOT_SPOKEN = re.compile(r"\{\\[^}]*\}|\[[^\]a-z][^\]]*\]|^[(\[][^)\]]*[)\]]$|♪|>>+|^-\s*")
SPEAKER = re.compile(r"([^:.!?\n]{1,40}): ")  # as Zoom begins each cue
SBV_START = r"\d+:\d\d:\d\d\.\d+,\d+:\d\d:\d\d\.\d+\s"
PAUSE = 2  # seconds, which end a sentence where the captions have no stops
LONGEST = 300  # characters, after which the next cue does so


def paragraphs(source: DataFile) -> list[Paragraph]:
    """Return each sentence, with the time of the cue in which it begins."""
    webvtt = import_extra("webvtt", EXTRA)
    with source.open() as stream:
        check_marks((text := stream.read().lstrip()).count("\n"), "lines")
    kind = "vtt" if text.startswith("WEBVTT") else "sbv" if re.match(SBV_START, text) else "srt"
    try:
        cues = list(webvtt.from_buffer(StringIO(text), kind))
    except Exception:  # each of its parsers has errors of its own
        raise Unreadable("has no subtitles as SRT or WebVTT writes them. Save it again") from None
    are_named = sum(bool(SPEAKER.match(cue.text)) for cue in cues) > 0.8 * len(cues)
    spoken = [(cue, *turn) for cue in cues if (turn := _turn(cue, are_named))[1]]
    rolls = _rolls([lines for *_, lines in spoken])

    sentences: list[Paragraph] = []
    is_open, last_line, last_end = False, "", 0
    for cue, speaker, lines in spoken:
        is_open = is_open and speaker == sentences[-1].facts.get("speaker")
        is_open = is_open and cue.start_in_seconds - last_end <= PAUSE
        is_open = is_open and len(sentences[-1].text) < LONGEST
        for piece in _pieces(" ".join(lines[rolls and lines[0] == last_line :])):
            if is_open:
                sentences[-1] = sentences[-1]._replace(text=f"{sentences[-1].text} {piece}")
            else:
                facts = {"time": cue.start} | ({"speaker": speaker} if speaker else {})
                sentences.append(Paragraph(piece, facts=facts))
            is_open = not SENTENCE_END.search(piece) or piece.endswith(("...", "…"))
        last_line, last_end = lines[-1], cue.end_in_seconds
    return sentences


def _turn(cue: Any, are_named: bool) -> tuple[str | None, list[str]]:
    """Return who speaks in a cue, if it says so, and the spoken lines."""
    speaker, text = cue.voice, cue.text
    if are_named and (name := SPEAKER.match(text)):
        speaker, text = name[1], text[name.end() :]
    lines = (" ".join(NOT_SPOKEN.sub("", line.strip()).split()) for line in text.split("\n"))
    return speaker, list(filter(None, lines))


def _rolls(cues: list[list[str]]) -> bool:
    """Return whether cues show the line before again, as automatic ones do. A chant is kept."""
    rolling = sum(len(cue) > 1 and cue[0] == before[-1] for before, cue in pairwise(cues))
    return rolling > len(cues) / 4


def _pieces(text: str) -> list[str]:
    """Cut the text after each sentence that ends in it."""
    ends = [0, *(match.end() for match in BOUNDARIES[0].finditer(text)), len(text)]
    return [text[start:end].strip() for start, end in pairwise(ends) if start < end]
