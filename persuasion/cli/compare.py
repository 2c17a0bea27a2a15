"""Score saved models on several corpora, side by side, with the best constant.

persuasion compare general strong --on semeval2021 flicc xquad
persuasion compare general --on my-labelled-posts.csv --language de
"""

import argparse
import json
from dataclasses import asdict

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.cli import arguments
from persuasion.config.settings import MixedCorpus
from persuasion.corpora.builtin import CATALOGUE
from persuasion.corpora.mixture import is_built_in
from persuasion.runs import corpus_table


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("compare", __doc__)
    parser.add("models", "MODEL", f"each is {arguments.MODEL_HELP}", nargs="+")
    names = ", ".join(name for name, corpus in CATALOGUE.items() if not corpus.model_labelled)
    meaning = f"labelled files to score on, or the test splits of {names}"
    parser.add("--on", "CORPUS", meaning, nargs="+", required=True)
    parser.add("--language", "CODE", "the language of the files", default="en")
    parser.add_count("--limit", "score only a seeded sample of N texts from each corpus")
    parser.add_json()
    parser.add_any_language()
    parser.add_runs()
    parser.add_trust()
    parser.add_layout("reading the files")
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_args(argv)
    with console.command():
        _compare(options)


def _compare(options: argparse.Namespace) -> None:
    from persuasion.catalog import load_model
    from persuasion.reports import comparing

    for names in (options.models, options.on):
        if len(set(names)) < len(names):
            raise UserError("A name is there twice. Give each model and each corpus once.")
    layout = asdict(arguments.layout_of(options)) | {"language": options.language}
    corpora = [
        MixedCorpus(path=path, limit=options.limit, **({} if is_built_in(path) else layout))
        for path in options.on
    ]
    models = {
        name: load_model.load(name, options.trust_code, runs=options.runs)
        for name in options.models
    }
    scores, notes = comparing.compare(models, corpora, options.any_language)
    if options.json:
        print(json.dumps({"models": scores, "notes": notes}, indent=2))
    else:
        print(
            console.plain_table(*corpus_table.matrix(scores)), corpus_table.NOTE, *notes, sep="\n"
        )


if __name__ == "__main__":
    main()
