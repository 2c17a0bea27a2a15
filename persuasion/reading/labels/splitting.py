"""This module cuts a string into labels, and asks where a whole file leaves that in doubt."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from itertools import pairwise

from persuasion.config.file_layout import FileLayout
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading.data_file import BadCell
from persuasion.reading.labels.naming import Naming
from persuasion.reading.names import NO_SEPARATOR, spelt_out

PLAIN_SEPARATORS = ";|\n"  # unlike a comma, hardly ever part of a name
RARE_JOINERS = ("#", "+", "/", "&", ":", "\t", " ")
ROWS_THAT_TELL = 5  # fewer, and two rare labels may stand together by chance


class Splitter:
    """A splitter cuts at the user's separator, or else at the usual ones."""

    def __init__(self, naming: Naming, layout: FileLayout) -> None:
        self.naming = naming
        self.separator = layout.label_separator and spelt_out(layout.label_separator)
        separators = PLAIN_SEPARATORS + ("," if naming.infers else ",#")
        self.usual = separators.replace(layout.path_separator or "\0", "")
        self.pattern = re.compile(f"([{self.usual}])")
        levels = len(naming.taxonomy.levels) if isinstance(naming.taxonomy, Taxonomy) else 1
        inside = max((len(self.pattern.findall(name)) for name in naming.known), default=0)
        self.most_pieces = 2 * inside * levels + 1

    def __call__(self, cell: str) -> list[str]:
        """Cut at separators, except those inside a known label."""
        if self.separator:
            return [cell] if self.separator == NO_SEPARATOR else cell.split(self.separator)
        if self.naming.indexed is not None and re.fullmatch(r"[\d\s,;|]*", cell):
            return re.findall(r"\d+", cell)
        plain_pattern = f"[{self.usual.replace(',', '')}]"
        if self.naming.infers and re.search(plain_pattern, cell):
            return re.split(plain_pattern, cell)
        pieces, names, start = self.pattern.split(cell), [], 0  # names, with separators between
        while start < len(pieces):
            candidates = range(min(len(pieces), start + self.most_pieces), start + 1, -2)
            ends = (
                end for end in candidates if self.naming.knows("".join(pieces[start:end]).strip())
            )
            end = next(ends, start + 1)
            names.append("".join(pieces[start:end]))
            start = end + 1
        return names

    def review(self, counts: Mapping[str, int], note: Callable[[str], None]) -> None:
        """Ask for the separator if the file's strings, given with their counts, leave a doubt."""
        if self.separator:
            return
        pieces = {cell: list(filter(None, map(str.strip, self(cell)))) for cell in counts}
        cells_with = defaultdict(set)
        for cell, labels in pieces.items():
            for label in labels:
                cells_with[label].add(cell)

        for joiner in RARE_JOINERS:
            if joined := [label for label in cells_with if _is_joined(label, joiner, cells_with)]:
                warning = (
                    f"{joined[0]!r} may be several labels. Set `label_separator` to {joiner!r}"
                )
                if joiner == "#" or len(joined) > 1:
                    raise BadCell(f"{warning} to split it, or to none to keep each cell whole.")
                note(f"{warning} if so.")

        cut = [cell for cell in counts if len(pieces[cell]) > 1]
        at_commas = {cell for cell in cut if set(cell).isdisjoint(PLAIN_SEPARATORS)}
        doubts = [
            (sum(counts[other] for other in cells_with[right]), cell, left, right)
            for cell in at_commas
            for left, right in pairwise(pieces[cell])
            if cells_with[left] == cells_with[right] or _is_one_name(left, right)
        ]
        if doubts:
            rows, cell, left, right = max(doubts)
            warning = (
                f"{left!r} and {right!r} never stand apart, so the comma in {cell[:80]!r} may be "
                "part of a name. Set `label_separator` to ',' to split there, or to none (or ';') "
                "to keep it; or give a taxonomy."
            )
            commas_separate = at_commas > {doubt[1] for doubt in doubts}
            if rows >= (ROWS_THAT_TELL if commas_separate else 1 if ", " in cell else 2):
                raise BadCell(warning)
            note(warning)
        if used := [separator for separator in self.usual if separator in "".join(cut)]:
            note(f"labels are split at {used[0]!r}. `label_separator` changes that.")


def _is_one_name(left: str, right: str) -> bool:
    return left.count("(") > left.count(")") or right.startswith(("and ", "or ", "& "))


def _is_joined(label: str, joiner: str, labels: Container[str]) -> bool:
    """Return whether the label is made of others. doccano joins by #, so there one will do."""
    parts = [part.strip() for part in label.split(joiner)]
    are_labels = any if joiner == "#" else all
    return len(parts) > 1 and all(parts) and are_labels(part in labels for part in parts)
