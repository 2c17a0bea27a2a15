"""This package reads the corpora that `data.train` knows by name, as they were published."""

from persuasion.corpora.builtin import (
    argotario,
    armpro,
    cmv,
    codeswitched,
    factnews,
    fallacyes,
    flicc,
    germeval,
    memes,
    neutral,
    passages,
    reddit,
    whataboutism,
    written,
)
from persuasion.corpora.builtin.entry import BuiltIn

CATALOGUE: dict[str, BuiltIn] = {
    "semeval2021": memes.CORPUS,
    "codeswitched": codeswitched.CORPUS,
    "flicc": flicc.CORPUS,
    "reddit-fallacies": reddit.CORPUS,
    "argotario": argotario.CORPUS,
    "whataboutism": whataboutism.CORPUS,
    "fallacyes": fallacyes.CORPUS,
    "cmv": cmv.CORPUS,
    "germeval": germeval.CORPUS,
    "xquad": neutral.XQUAD,
    "clinc": neutral.CLINC,
    "armpro": armpro.CORPUS,
    "factnews": factnews.CORPUS,
    "passages": passages.RANDOM,
    "passages-sought": passages.SOUGHT,
    "passages-translated": passages.TRANSLATED,
    "written": written.GENRES,
    "written-memes": written.MEMES,
    "written-paragraphs": written.PARAGRAPHS,
    "written-remarks": written.REMARKS,
}
