"""Measure how much of what is read from web pages is their articles, and how much of those is kept.

python -m benchmarks.pages FOLDER

The folder has `html/NAME.html`, and the article's text in `txt/NAME.txt`.
"""

import argparse
import re
from pathlib import Path
from statistics import mean

from persuasion import read_examples

LETTERS = 12  # texts are compared by their runs of so many, since not all scripts have spaces


def runs_of(text: str) -> set[str]:
    letters = re.sub(r"\W+", "", text.lower())
    return {letters[start : start + LETTERS] for start in range(max(1, len(letters) - LETTERS + 1))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    are_right, kept = list[bool](), list[float]()
    for page in sorted(folder.glob("html/*.html")):
        if (reference := folder / "txt" / f"{page.stem}.txt").exists():
            article = runs_of(reference.read_text(encoding="utf-8"))
            texts = [example.text for example in read_examples(page)]
            are_right += [2 * len(runs & article) >= len(runs) for runs in map(runs_of, texts)]
            kept.append(len(article & runs_of("".join(texts))) / len(article))
    print(f"{len(kept)} pages: {sum(are_right)} of {len(are_right)} passages are the article's.")
    print(f"On average, {mean(kept):.1%} of an article is kept.")


if __name__ == "__main__":
    main()
