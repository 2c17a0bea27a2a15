"""Have a chat model write labelled examples, for `data.augment` or `data.train`.

  persuasion augment -o memes.jsonl --dry-run                  the SemEval techniques
  persuasion augment -o tickets.jsonl --descriptions labels.yaml --about "emails to a bank"

Replies are cached, so an interrupted or a larger job pays only for what is new.
"""

import argparse
import json
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

from persuasion.base import console
from persuasion.base.cache import TextCache
from persuasion.base.console import counted, log
from persuasion.base.errors import UserError, did_you_mean, some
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


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("augment", __doc__)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, help="a .jsonl file")
    add("--descriptions", type=Path, metavar="FILE", help="YAML: `label: a sentence`")
    add("--taxonomy", metavar="FILE", help="default: the described labels, without a hierarchy")
    add("--about", metavar="WORDS", help="what kind of texts, and in which language")
    add("--per-label", type=arguments.count, default=20, metavar="N", help="default: 20")
    add("--label", action="append", metavar="NAME", help="write for this one; default: each leaf")
    add("--none", type=int, metavar="N", help="texts without a label; default: as --per-label")
    add("--seed", type=int, default=0, help="another gives other texts")
    add("--dry-run", action="store_true", help="count the requests and show one; send nothing")
    server = parser.add_argument_group("the server")
    for name, (kind, text) in arguments.CHAT_FLAGS.items():
        server.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar="X", help=text)
    options = parser.parse_args(argv)
    with console.command():
        _augment(options)


def _augment(options: argparse.Namespace) -> None:
    output, order, writer = options.output.expanduser(), _order(options), _writer(options)
    if output.suffix != ".jsonl":
        raise UserError(f"{output}: end the name in .jsonl.")
    untouched = TextCache("written", "files")
    if output.exists() and not untouched.get(sha256_of(output)):
        raise UserError(f"{output} has rows or edits that would be lost. {NEW_NAME}")
    requests = order.requests()
    new = augmentation.unanswered(writer, requests)
    log.info(
        "%s to %s, with about %d tokens in and %s. %d more are cached.",
        *(counted(len(new), "request"), writer.model),
        sum(len(writer.prompt + message) for message in new) // CHARACTERS_A_TOKEN,
        *(writer.tokens_out(len(new)), len(requests) - len(new)),
    )
    if options.dry_run:
        print(f"{writer.prompt}\n\n{requests[0].message}")
        return

    replies = augmentation.answers(writer, requests)
    if rows := order.rows(replies, writer.model):
        _refuse_to_lose_rows(output, rows)
        write_records(rows, output, "jsonl")
        untouched.put(sha256_of(output), True)
        asked, labels = sum(order.counts.values()), (row["labels"] or ["none"] for row in rows)
        log.info("Wrote %d model-labelled texts to %s, of %d asked for.", len(rows), output, asked)
        log.info(", ".join(f"{k}: {n}" for k, n in Counter(chain.from_iterable(labels)).items()))
    if failures := Counter(reply.failure for reply in replies.values() if reply.failure):
        raise UserError(
            f"{failures.total()} of {len(requests)} requests gave nothing ({'; '.join(failures)}). "
            "Run the same command to try them again, or change --model or --max-tokens."
        )


def _order(options: argparse.Namespace) -> augmentation.Order:
    own = options.descriptions
    taxonomy = taxonomy_for(options.taxonomy) if options.taxonomy else None if own else semeval()
    descriptions = load_descriptions(own, taxonomy)
    taxonomy = taxonomy or Taxonomy(dict.fromkeys(descriptions, ()))
    labels = options.label or taxonomy.leaves
    for label in labels:
        if label not in taxonomy.index:
            raise UserError(f"There is no label {label!r}.{did_you_mean(label, taxonomy.labels)}")
    if missing := [label for label in labels if label not in descriptions]:
        raise UserError(f"Describe {some(missing)} in {own or 'a file for --descriptions'}.")
    if own and not options.about:
        raise UserError('Say what the texts are, as in --about "emails to a bank, in English".')
    if (none := options.none) is None:
        none = 0 if options.label else options.per_label
    shown = {k: v for k, v in descriptions.items() if k in labels or k in taxonomy.leaves}
    counts = dict.fromkeys(labels, options.per_label) | {None: max(none, 0)}
    return augmentation.Order(shown, options.about or MEMES, counts, options.seed)


def _writer(options: argparse.Namespace) -> augmentation.Writer:
    part = parts.shipped("translate", "openai") | {
        "_target_": "persuasion.corpora.augmentation.Writer",
        "prompt": augmentation.PROMPT,
        "max_tokens": REPLY_TOKENS,
        "timeout": 300.0,
    }
    given = {name: getattr(options, name) for name in arguments.CHAT_FLAGS}
    part |= {name: value for name, value in given.items() if value is not None}
    return parts.build(parts.typed("augment", part))


def _refuse_to_lose_rows(output: Path, rows: list[dict[str, Any]]) -> None:
    new = {json.dumps(row, ensure_ascii=False).encode() for row in rows}
    if output.exists() and (lost := {*output.read_bytes().splitlines()} - new):
        raise UserError(f"{output} has {counted(len(lost), 'row')} that would be lost. {NEW_NAME}")


if __name__ == "__main__":
    main()
