"""This module reads the 2021 memes with their spans, as one corpus of a mixture."""

from persuasion.corpora import semeval2021
from persuasion.corpora.builtin.entry import BuiltIn, Rows, data_root
from persuasion.data.taxonomy import semeval
from persuasion.reading import Reading


def read() -> Rows:
    for split, path in semeval2021.files(data_root() / "semeval2021", with_spans=True).items():
        reading = Reading(path, semeval(), quiet=True)
        yield from ((split, example) for example in reading.examples())


CORPUS = BuiltIn(
    "political memes",
    "Dimitrov et al. (2021), SemEval-2021 Task 6",
    "free for general research use",
    read,
)
