"""Cutting a string into labels, and the warnings about that which only a whole file can raise."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from itertools import pairwise

from persuasion.config.settings import FileLayout
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading.data_file import BadCell
from persuasion.reading.labels.naming import Naming
from persuasion.reading.names import NO_SEPARATOR, path_steps, spelt_out

PLAIN_SEPARATORS = ";|\n"  # unlike a comma, hardly ever part of a name
RARE_JOINERS = ("#", "+", "/", "&", ":", "\t", " ")
ROWS_THAT_TELL = 5  # fewer, and two rare labels may stand together by chance


class Splitter:
    def __init__(self, naming: Naming, layout: FileLayout) -> None:
        self.naming = naming
        self.separator = layout.label_separator and spelt_out(layout.label_separator)
        usual = PLAIN_SEPARATORS + ("," if naming.infers else ",#")
        self.usual = usual.replace(layout.path_separator or "\0", "")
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
        plain = f"[{self.usual.replace(',', '')}]"
        if self.naming.infers and re.search(plain, cell):
            return re.split(plain, cell)
        pieces, found, start = self.pattern.split(cell), [], 0  # names, with separators between
        while start < len(pieces):
            ends = range(min(len(pieces), start + self.most_pieces), start + 1, -2)
            known = (end for end in ends if self.naming.knows("".join(pieces[start:end]).strip()))
            end = next(known, start + 1)
            found.append("".join(pieces[start:end]))
            start = end + 1
        return found

    def learn_from(self, first: Mapping[str, int]) -> None:
        """doccano joins labels by #, which shows when some also stand alone."""
        if not any(map(self.pattern.search, first)) and self._joined(first, "#"):
            self.separator = "#"
            self.naming.note("labels are split at '#'. If not, set `label_separator` to none.")

    def review(self, cells: Mapping[str, int], note: Callable[[str], None]) -> None:
        """Stop if the file's strings, with their counts, were probably not cut rightly."""
        if self.separator:
            return
        for joiner in RARE_JOINERS:
            if joined := self._joined(cells, joiner):
                warning = (
                    f"{joined[0]!r} may be several labels. Set `label_separator` to {joiner!r}"
                )
                if joiner == "#" or len(joined) > 1:
                    raise BadCell(f"{warning} to split it, or to none to keep each cell whole.")
                note(f"{warning} if so.")
        self._review_commas(cells, note)
        for separator in self.usual:
            if any(separator in cell and len(self(cell)) > 1 for cell in cells):
                note(f"labels are split at {separator!r}. `label_separator` changes that.")
                break

    def _joined(self, cells: Mapping[str, int], joiner: str) -> list[str]:
        """The labels that are made of others."""
        labels = dict.fromkeys(piece.strip() for cell in cells for piece in self(cell))
        labels.pop("", None)
        enough = any if joiner == "#" else all
        cuts = {label: [part.strip() for part in label.split(joiner)] for label in labels}
        return [
            label
            for label, parts in cuts.items()
            if len(parts) > 1 and all(parts) and enough(part in labels for part in parts)
        ]

    def _review_commas(self, cells: Mapping[str, int], note: Callable[[str], None]) -> None:
        """Two pieces that never stand apart are probably one name."""
        after, before = defaultdict(set), defaultdict(set)
        rows: Counter[tuple[str, str]] = Counter()
        example = {}
        for cell, count in cells.items():
            paths = [path_steps(one.strip(), self.naming.path_separator) for one in self(cell)]
            plain = any(separator in cell for separator in PLAIN_SEPARATORS)
            for group in [[path] for path in paths] if plain else [paths]:
                for one, following in pairwise([[""], *(path for path in group if path[0]), [""]]):
                    left, right = one[-1], following[0]
                    after[left].add(right)
                    before[right].add(left)
                    if left and right:
                        rows[left, right] += count
                        example[left, right] = cell

        def inseparable(left: str, right: str) -> bool:
            unfinished = left.count("(") > left.count(")") or re.match(r"(and|or|&) ", right)
            return bool(unfinished) or (after[left], before[right]) == ({right}, {left})

        doubted = [pair for pair, _ in rows.most_common() if inseparable(*pair)]
        if not doubted:
            return
        (left, right), cell = doubted[0], example[doubted[0]]
        comma_separates = set(example.values()) > {example[pair] for pair in doubted}
        least = ROWS_THAT_TELL if comma_separates else 1 if ", " in cell else 2
        warning = (
            f"{left!r} and {right!r} never stand apart, so the comma in {cell[:80]!r} may be part "
            "of a name. Set `label_separator` to ',' to split there, or to none (or ';') to keep "
            "it; or give a taxonomy."
        )
        if rows[left, right] >= least:
            raise BadCell(warning)
        note(warning)
