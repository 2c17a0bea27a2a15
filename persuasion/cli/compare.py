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


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("compare", __doc__)
    parser.add_argument("models", nargs="+", metavar="MODEL", help="runs, sweeps or saved models")
    tests = ", ".join(name for name, one in CATALOGUE.items() if not one.model_written)
    parser.add_argument(
        "--on",
        nargs="+",
        required=True,
        metavar="CORPUS",
        help=f"labelled files, or the test splits of {tests}",
    )
    parser.add_argument("--language", default="en", help="of the files; default: en")
    parser.add_argument(
        "--limit", type=arguments.count, metavar="N", help="a seeded sample of each corpus"
    )
    parser.add_argument("--json", action="store_true", help="print the figures as JSON instead")
    arguments.add_any_language(parser)
    arguments.add_runs(parser)
    arguments.add_trust(parser)
    arguments.add_layout(parser, "reading the files")
    options = parser.parse_args(argv)
    with console.command():
        _compare(options)


def _compare(options: argparse.Namespace) -> None:
    from persuasion.reports import comparing
    from persuasion.sweeps import lookup

    for names in (options.models, options.on):
        if len(set(names)) < len(names):
            raise UserError("A name is there twice. Give each model and each corpus once.")
    layout = asdict(arguments.layout_of(options)) | {"language": options.language}
    corpora = [
        MixedCorpus(path=path, limit=options.limit, **({} if is_built_in(path) else layout))
        for path in options.on
    ]
    models = {
        name: lookup.load(name, options.trust_code, runs=options.runs) for name in options.models
    }
    found, notes = comparing.compare(models, corpora, options.any_language)
    if options.json:
        print(json.dumps({"models": found, "notes": notes}, indent=2))
    else:
        print(console.plain_table(*corpus_table.matrix(found)), corpus_table.NOTE, *notes, sep="\n")


if __name__ == "__main__":
    main()
