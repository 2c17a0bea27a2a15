"""Measure whether a model finds an insult in an article, and leaves a neutral article alone.

python -m benchmarks.articles MODEL [--split validation]

The articles are cut from XQuAD's Wikipedia pages in three languages. Each is read at once as far as
the encoder allows, and in windows as by default.
"""

import argparse
import json
from collections.abc import Iterator

import numpy as np

import persuasion
from persuasion.base.escaping import markdown_table
from persuasion.corpora.builtin import neutral
from persuasion.corpora.builtin.entry import fetched
from persuasion.data.examples import numbered
from persuasion.data.windows import boundary

LENGTHS = (400, 600, 1000, 1600, 3000)
INSULTS = {
    "en": "The mayor is a spineless clown, and his friends are a pack of filthy liars.",
    "de": "Der Bürgermeister ist ein rückgratloser Clown, und seine Freunde sind dreckige Lügner.",
    "es": "El alcalde es un payaso cobarde, y sus amigos son una banda de sucios mentirosos.",
}
OF_AN_INSULT = ("Name calling/Labeling", "Loaded Language", "Smears")


def articles(split: str, length: int) -> Iterator[tuple[str, str]]:
    """Yield each article's language and its text, which is a page's start or its end."""
    hashes = {f"xquad.{language}.json": sha256 for language, sha256 in neutral.XQUAD_SHA256.items()}
    folder, splits = fetched("xquad", neutral.XQUAD_URL, hashes), neutral.ARTICLE_SPLITS
    for language in INSULTS:
        pages = json.loads((folder / f"xquad.{language}.json").read_bytes())["data"]
        for page in (
            page for place, page in enumerate(pages) if splits[place % len(splits)] == split
        ):
            paragraphs = [
                paragraph["context"].replace("\ufeff", "") for paragraph in page["paragraphs"]
            ]
            for text in ("\n\n".join(order) for order in (paragraphs, paragraphs[::-1])):
                yield language, text[: boundary(text, length * 4 // 5, length)].strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--split", default="test", choices=("validation", "test"))
    options = parser.parse_args()
    model, rows = persuasion.load(options.model), []
    insulting = [model.taxonomy.index[label] for label in OF_AN_INSULT]
    for length in LENGTHS:
        pairs = list(articles(options.split, length))
        calm = numbered(text for _, text in pairs)
        rude = numbered(f"{text}\n\n{INSULTS[language]}" for language, text in pairs)
        row = [f"{length:,}", str(len(pairs))]
        for texts, labels in ((calm, slice(None)), (rude, insulting)):
            predictions = (
                model.decision(model.infer(texts, windows=windows).scores)
                for windows in (False, None)
            )
            row += [f"{np.mean(predicted[:, labels].any(axis=1)):.0%}" for predicted in predictions]
        rows.append(row)
    header = ["characters", "articles", "neutral and labelled, at once", "by default"]
    print(markdown_table([*header, "insult found, at once", "by default"], rows))


if __name__ == "__main__":
    main()
