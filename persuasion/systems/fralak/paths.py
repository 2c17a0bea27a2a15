"""Label sets are written as paths through the hierarchy, and read back."""

import itertools
import re
from collections.abc import Iterable, Sequence

from persuasion.data.taxonomy import LabelMatrix, Taxonomy

END, AND, NAMELY, NOTHING = "EOS", "and", "namely", "nothing"
SMALL_WORDS = {"a", "an", "the", "to", "of", "by", "in", "or"}


class Paths:
    """Paths give each label a word, and each label set a string of such words.

    `ranking` is every label, the most frequent first.
    """

    def __init__(self, taxonomy: Taxonomy, ranking: Sequence[str]) -> None:
        self.taxonomy, self.ranking = taxonomy, list(ranking)
        self._rank = {label: place for place, label in enumerate(ranking)}
        self.vocabulary = [END, AND, NAMELY, NOTHING]
        self._label_of: dict[str, str] = {}
        for label in ranking:
            self._label_of[_new_word(label, {*self.vocabulary, *self._label_of})] = label
        self._word_of = {label: word for word, label in self._label_of.items()}
        self.vocabulary += self._label_of

    @classmethod
    def by_frequency(cls, taxonomy: Taxonomy, targets: LabelMatrix) -> "Paths":
        times = dict(zip(taxonomy.labels, targets.sum(axis=0).tolist(), strict=True))
        return cls(taxonomy, sorted(taxonomy.labels, key=lambda label: -times[label]))

    def all_depths(self, labels: Iterable[str]) -> list[list[str]]:
        """Return the distinct strings for the labels, from them alone to their whole paths."""
        labels = list(labels)
        strings = (self.write(labels, depth) for depth in range(len(self.taxonomy.levels)))
        return [list(words) for words in dict.fromkeys(map(tuple, strings))]

    def write(self, labels: Iterable[str], depth: int) -> list[str]:
        """Write each label after its ancestors in the top `depth` levels."""
        specific = self.taxonomy.most_specific(sorted(set(labels), key=self._rank.__getitem__))
        phrases = [self._phrase(label, depth) for label in specific]
        return [*(f" {AND} ".join(phrases) or NOTHING).split(), END]

    def read(self, words: Iterable[str]) -> set[str]:
        """Return the labels named before the end token, and their ancestors. Grammar is ignored."""
        before_end = itertools.takewhile(lambda word: word != END, words)
        return self.taxonomy.closure(
            self._label_of[word] for word in before_end if word in self._label_of
        )

    def _phrase(self, label: str, depth: int) -> str:
        """Write one chain for each parent, the longest first, and then the label once."""
        chains = sorted(map(self._chain, self.taxonomy.parents[label]), key=len, reverse=True)
        phrases = (
            f" {NAMELY} ".join(
                self._word_of[node] for node in chain if self.taxonomy.depth[node] < depth
            )
            for chain in chains
        )
        above = f" {AND} ".join(dict.fromkeys(filter(None, phrases)))
        return f"{above} {NAMELY} {self._word_of[label]}" if above else self._word_of[label]

    def _chain(self, node: str) -> list[str]:
        """Return the labels from the top down to the node, through the most frequent parents."""
        parents = self.taxonomy.parents[node]
        return [*self._chain(min(parents, key=self._rank.__getitem__)), node] if parents else [node]


def _new_word(label: str, vocabulary: set[str]) -> str:
    words = [word for word in re.findall(r"\w+", label.lower()) if word not in SMALL_WORDS]
    numbered = (f"{words[0] if words else 'label'}{number}" for number in itertools.count(2))
    return next(word for word in itertools.chain(words, numbered) if word not in vocabulary)
