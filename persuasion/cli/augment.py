"""Have a chat model write labelled examples, for `data.augment` or `data.train`.

  persuasion augment -o memes.jsonl --dry-run                  the SemEval techniques
  persuasion augment -o tickets.jsonl --descriptions labels.yaml --about "emails to a bank"

Replies are cached, so an interrupted or a larger job pays only for what is new.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import Any

from persuasion.base import console
from persuasion.base.cache import TextCache
from persuasion.base.console import log, pluralize
from persuasion.base.errors import UserError, did_you_mean, first_few
from persuasion.base.files import sha256_of
from persuasion.cli import arguments
from persuasion.config import parts
from persuasion.corpora import augmentation
from persuasion.data.chat_client import CHARACTERS_A_TOKEN
from persuasion.data.record_writers import write_records
from persuasion.data.taxonomy import Taxonomy, semeval
from persuasion.reading.taxonomies import load_descriptions, taxonomy_for

MEMES = "the words on political memes, in English"
NEW_NAME = "Give -o a new name. Replies are cached, so none is paid for twice."
REPLY_TOKENS = 4096


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("augment", __doc__)
    parser.add_output("FILE", "the .jsonl file to write", required=True)
    parser.add_descriptions()
    parser.add(
        "--taxonomy", "FILE", "the hierarchy of the labels; default: the described ones, flat"
    )
    parser.add("--about", "WORDS", "what kind of texts to write, and in which language")
    parser.add_count("--per-label", "how many texts to write for each label", default=20)
    parser.add_repeated("--label", "NAME", "a label to write for, in place of every leaf")
    meaning = (
        "how many texts to write without a label; default: as `--per-label`, or 0 with `--label`"
    )
    parser.add("--none", "N", meaning, type=int)
    parser.add("--seed", "N", "another seed gives other texts", type=int, default=0)
    parser.add_flag("--dry-run", "count the requests and show one, but send nothing")
    parser.section("the server")
    parser.add("--model", "NAME", "the chat model that writes")
    parser.add_chat_options()
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_args(argv)
    with console.command():
        _augment(options)


def _augment(options: argparse.Namespace) -> None:
    output, order, writer = options.output.expanduser(), _order(options), _writer(options)
    if output.suffix != ".jsonl":
        raise UserError(f"{output}: end the name in .jsonl.")
    written_files = TextCache("written", "files")
    if output.exists() and not written_files.get(sha256_of(output)):
        raise UserError(f"{output} has rows or edits that would be lost. {NEW_NAME}")
    requests = order.requests()
    uncached = augmentation.unanswered(writer, requests)
    characters = sum(len(writer.prompt + message) for message in uncached)
    log.info(
        f"{pluralize(len(uncached), 'request')} to {writer.model}, with about "
        f"{characters // CHARACTERS_A_TOKEN} tokens in and {writer.tokens_out(len(uncached))}. "
        f"{len(requests) - len(uncached)} more are cached."
    )
    if options.dry_run:
        print(f"{writer.prompt}\n\n{requests[0].message}")
        return

    replies = augmentation.answers(writer, requests)
    if rows := order.rows(replies, writer.model):
        _refuse_to_lose_rows(output, rows)
        write_records(rows, output, "jsonl")
        written_files.put(sha256_of(output), True)
        total = sum(order.counts.values())
        log.info("Wrote %d model-labelled texts to %s, of %d asked for.", len(rows), output, total)
        counts = Counter(label for row in rows for label in row["labels"] or ["none"])
        log.info(", ".join(f"{label}: {count}" for label, count in counts.items()))
    if failures := Counter(reply.failure for reply in replies.values() if reply.failure):
        raise UserError(
            f"{failures.total()} of {len(requests)} requests gave nothing ({'; '.join(failures)}). "
            "Run the same command to try them again, or change --model or --max-tokens."
        )


def _order(options: argparse.Namespace) -> augmentation.Order:
    file = options.descriptions
    taxonomy = None if file else semeval()
    if options.taxonomy:
        taxonomy = taxonomy_for(options.taxonomy)
    descriptions = load_descriptions(file, taxonomy)
    taxonomy = taxonomy or Taxonomy(dict.fromkeys(descriptions, ()))
    labels = options.label or taxonomy.leaves
    for label in labels:
        if label not in taxonomy.index:
            raise UserError(f"There is no label {label!r}.{did_you_mean(label, taxonomy.labels)}")
    if missing := [label for label in labels if label not in descriptions]:
        raise UserError(f"Describe {first_few(missing)} in {file or 'a file for --descriptions'}.")
    if file and not options.about:
        raise UserError('Say what the texts are, as in --about "emails to a bank, in English".')
    if (unlabelled := options.none) is None:
        unlabelled = 0 if options.label else options.per_label
    relevant = {*labels, *taxonomy.leaves}
    descriptions = {label: text for label, text in descriptions.items() if label in relevant}
    counts = dict.fromkeys(labels, options.per_label) | {None: max(unlabelled, 0)}
    return augmentation.Order(descriptions, options.about or MEMES, counts, options.seed)


def _writer(options: argparse.Namespace) -> augmentation.Writer:
    part = parts.shipped_part("translate", "openai") | {
        "_target_": "persuasion.corpora.augmentation.Writer",
        "prompt": augmentation.PROMPT,
        "max_tokens": REPLY_TOKENS,
        "timeout": 300.0,
    }
    part |= arguments.chat_settings(options, model=options.model)
    return parts.build(parts.check_options("augment", part))


def _refuse_to_lose_rows(output: Path, rows: list[dict[str, Any]]) -> None:
    new_lines = {json.dumps(row, ensure_ascii=False).encode() for row in rows}
    if output.exists() and (lost_lines := {*output.read_bytes().splitlines()} - new_lines):
        count = pluralize(len(lost_lines), "row")
        raise UserError(f"{output} has {count} that would be lost. {NEW_NAME}")


if __name__ == "__main__":
    main()
