"""Nobody labelled this news and these speeches. Our model-labelled passages come from them."""

from persuasion.base.files import RESOURCES
from persuasion.corpora.builtin.entry import BuiltIn, Rows, fetched, split_of
from persuasion.corpora.downloading import listed_hashes
from persuasion.data.examples import Example, Origin

NTREX_URL = "MicrosoftTranslator/NTREX/8561f6a622db9edad1217683e5c83daefd8bb2bf"
NTREX_ARTICLES = "DOCUMENT_IDS.tsv"
NTREX_TRANSLATIONS = {
    **{"ar": "arb", "bg": "bul", "de": "deu", "es": "spa", "fr": "fra", "hi": "hin", "it": "ita"},
    **{"mk": "mkd", "pl": "pol", "pt": "por", "ru": "rus", "tr": "tur", "uk": "ukr"},
    "zh": "zho-CN",
}
SOTU_URL = "stdlib-js/datasets-sotu/3fe128bad40ad366f8696b7ca25f825ca36869ef/data"


def read_ntrex(language: str = "en") -> Rows:
    """Yield the sentences, split by article. A sentence has the same id in every language."""
    folder = fetched("ntrex", NTREX_URL, listed_hashes(RESOURCES / "ntrex.sha256"), _ntrex_path)
    version = "src.eng" if language == "en" else f"ref.{NTREX_TRANSLATIONS[language]}"
    articles, texts = (
        (folder / name).read_text(encoding="utf-8").removesuffix("\n").split("\n")
        for name in (NTREX_ARTICLES, f"newstest2019-{version}.txt")
    )
    for number, (article, text) in enumerate(zip(articles, texts, strict=True), 1):
        source = Origin("", language, document=article)
        yield split_of(article), Example(str(number), text, None, source=source)


def _ntrex_path(name: str) -> str:
    return name if name == NTREX_ARTICLES else f"NTREX-128/{name}"


def read_sotu() -> Rows:
    """Yield each whole address."""
    hashes = listed_hashes(RESOURCES / "sotu.sha256")
    folder = fetched("sotu", SOTU_URL, hashes)
    for path in (folder / name for name in hashes):
        text, source = path.read_text(encoding="utf-8"), Origin("", document=path.stem)
        yield split_of(path.stem), Example(path.stem, text, None, source=source)


NTREX = BuiltIn("news", "Federmann et al. (2022), NTREX-128", "CC BY-SA 4.0", read_ntrex)
SOTU = BuiltIn("speeches", "the State of the Union addresses, from stdlib", "CC0", read_sotu)
