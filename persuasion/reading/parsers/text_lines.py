"""This module reads plain text with one text a line, and fastText's lines with their labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from persuasion.reading.data_file import TEXT_CHARACTERS, DataFile, Row

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)[ \t]*")
FEW_NAMES = 3  # that share their first word, as "very good" and "very bad" do


def read_lines(source: DataFile) -> Iterator[Row]:
    source.formats.append("one text a line")
    for number, line in _filled_lines(source):
        yield Row(f"line {number}", {"id": str(number), "text": line})


def read_whole(source: DataFile) -> Iterator[Row]:
    source.formats.append("one text")
    with source.open(newline="") as stream:
        text = stream.read(TEXT_CHARACTERS + 1)
    yield Row("its text", {"text": source.evened("its text", text)})


def looks_like_fasttext(source: DataFile) -> bool:
    lines = [line for line in islice(source.lines(), 50) if line.strip()]
    labelled = [match for match in map(FASTTEXT_LABEL.search, map(_unquoted, lines)) if match]
    return any(match.start() == 0 for match in labelled) or len(labelled) > len(lines) / 2


def read_fasttext(source: DataFile, as_told: bool = False) -> Iterator[Row]:
    source.formats.append("fastText")
    followers = defaultdict[str, Counter[str]](Counter)  # the words after each label
    for number, line in _filled_lines(source):
        pieces = FASTTEXT_LABEL.split(_unquoted(line).partition(" __comment__")[0])
        text, labels = "".join(pieces[::2]).strip(), pieces[1::2]
        if any(label.endswith(",") or '"' in label for label in labels) or (labels and not text):
            raise source.error(
                "a label runs into the text, or the text is missing. Put a space between them; "
                "for a table, set `text_column` and `label_column`.",
                f"line {number}",
            )
        for label, after in zip(labels, pieces[2::2], strict=True):
            followers[label][after.partition(" ")[0]] += 1
        yield Row(f"line {number}", {"id": str(number), "text": text, "labels": labels})
    if not as_told and (name := _name_with_a_space(followers)):
        raise source.error(
            f"{name!r} seems to be one label, but in fastText's format a space ends a label. "
            "Export JSON Lines, or write _ for the space. If the second word belongs to the text, "
            "set `read_as` to fasttext."
        )


def _name_with_a_space(followers: dict[str, Counter[str]]) -> str | None:
    """Return a label whose second word seems to begin the text, as doccano writes it."""
    all_words = Counter[str]()
    for words in followers.values():
        all_words.update(words)
    total, lower_count = all_words.total(), _in_lower_case(all_words).total()
    for label, words in followers.items():
        other_count, least, lower_words = total - words.total(), total / 20, _in_lower_case(words)
        begin_with_capitals = lower_count - lower_words.total() < other_count / 100
        if lower_words and begin_with_capitals:
            words, least = lower_words, 0
        elsewhere = sum(all_words[word] - count for word, count in words.items())
        are_few = len(words) <= FEW_NAMES and min(words.values()) >= 3 and words.total() >= least
        if are_few and "" not in words and elsewhere < other_count / 2:
            return f"{label} {words.most_common(1)[0][0]}"
    return None


def _in_lower_case(words: Counter[str]) -> Counter[str]:
    return Counter({word: count for word, count in words.items() if word.islower()})


def _unquoted(line: str) -> str:
    """Remove the quotes that doccano puts around a line with a comma."""
    match = re.fullmatch(r'"(__label__(?:[^"]|"")*)"\s*', line)
    return match[1].replace('""', '"') if match else line


def _filled_lines(source: DataFile) -> Iterator[tuple[int, str]]:
    previous = 0
    for number, line in enumerate(source.lines(), 1):
        if not line.isspace():
            if number > previous + 1:
                source.gaps[f"line {number}"] = number - previous - 1
            yield (previous := number), line.removesuffix("\n")
