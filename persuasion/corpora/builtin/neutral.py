"""Nobody labelled XQuAD and CLINC150 for persuasion, and we take them to have none."""

import json
import re

from persuasion.corpora.builtin.entry import BuiltIn, Rows, fetched
from persuasion.data.examples import Example, Origin

XQUAD_URL = "google-deepmind/xquad/7d30520c717524000f0d9d2f9c10a069acd9d285"
XQUAD_SHA256 = {
    "en": "e4c57d1c9143aaa1c5d265ba5987a65f4e69528d2a98f29d6e75019b10344f29",
    "ar": "abdabd7afed5c635d99cca0f3f0d0c9d9ed0bc77451e963c2e4e0638c29e486d",
    "de": "990b5d746746ed65ed4702ea5f35f99ffa4e2f1c390c07d003642acd937916f9",
    "es": "dcbae93ec3a9f4b9e78fd834a171d6f96c1a875e10e15b7530b7e4ef4971e37e",
    "ru": "208d5b1aa154c52b1b5c5eda16281e455e8fd198cdb9af3f469f0d6037d973bf",
    "zh": "691d0b3359bc6b8faa8de931dfdfe21d50a65861ae348e32a0d1a0190b0c8835",
}
ARTICLE_SPLITS = ("train", "test", "train", "train", "validation", "test", "train", "train")
# A stop after a short word, such as an initial, ends no sentence.
SENTENCE_END = re.compile(r"(?<=\w{3}[.!?؟])\s+(?![a-zа-я])|(?<=[。！？])")
FEWEST_CHARACTERS = 15

CLINC_URL = "clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data"
CLINC_SHA256 = {
    "data_full.json": "36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0"
}


def read_xquad() -> Rows:
    """Yield XQuAD's sentences. An article lies in one split, in all its languages."""
    hashes = {f"xquad.{language}.json": sha256 for language, sha256 in XQUAD_SHA256.items()}
    folder = fetched("xquad", XQUAD_URL, hashes)
    for language, name in zip(XQUAD_SHA256, hashes, strict=True):
        for place, article in enumerate(json.loads((folder / name).read_bytes())["data"]):
            split = ARTICLE_SPLITS[place % len(ARTICLE_SPLITS)]
            source = Origin("", language, document=article["title"])
            paragraphs = (part["context"].replace("\ufeff", "") for part in article["paragraphs"])
            texts = (part.strip() for text in paragraphs for part in SENTENCE_END.split(text))
            for number, text in enumerate(texts):
                if len(text) >= FEWEST_CHARACTERS:
                    yield split, Example(f"{language}-{place}-{number}", text, (), source=source)


def read_clinc() -> Rows:
    path = fetched("clinc", CLINC_URL, CLINC_SHA256) / "data_full.json"
    for part, requests in json.loads(path.read_bytes()).items():
        split = part.removeprefix("oos_").replace("val", "validation")
        for number, (text, _) in enumerate(requests):
            yield split, Example(f"{part}-{number}", text, ())


XQUAD = BuiltIn(
    "neutral sentences from Wikipedia", "Artetxe et al. (2020), XQuAD", "CC BY-SA 4.0", read_xquad
)
CLINC = BuiltIn(
    "neutral requests to an assistant", "Larson et al. (2019), CLINC150", "CC BY 3.0", read_clinc
)
