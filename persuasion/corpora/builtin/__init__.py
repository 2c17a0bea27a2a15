"""This package reads the corpora that `data.train` knows by name, as they were published."""

from persuasion.corpora.builtin import (
    argotario,
    armpro,
    codeswitched,
    flicc,
    memes,
    neutral,
    reddit,
    written,
)
from persuasion.corpora.builtin.entry import BuiltIn

CATALOGUE: dict[str, BuiltIn] = {
    "semeval2021": memes.CORPUS,
    "codeswitched": codeswitched.CORPUS,
    "flicc": flicc.CORPUS,
    "reddit-fallacies": reddit.CORPUS,
    "argotario": argotario.CORPUS,
    "xquad": neutral.XQUAD,
    "clinc": neutral.CLINC,
    "armpro": armpro.CORPUS,
    "written": written.GENRES,
    "written-memes": written.MEMES,
}
