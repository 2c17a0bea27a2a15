"""Command-line flags that several commands share."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from persuasion.base.errors import UserError
from persuasion.config.settings import BLANKS, OCR_WHEN, OFFSET_UNITS, TEXT_FORMATS, FileLayout
from persuasion.data.record_writers import FORMATS

if TYPE_CHECKING:
    from persuasion.data.translation import Translator
    from persuasion.inference.model import Model

LAYOUT_HELP = {
    "text_column": "a column's name, or its position from 0",
    "label_column": "the same, for the labels; several as a,b or as topic_*",
    "level_columns": "one column for each level of a tree, from the top: a,b",
    "id_column": "the same, for the ids",
    "label_names": "a file with one name a line, for labels as indexes or 0/1 vectors",
    "label_separator": "what stands between the labels in a cell; `none` keeps it whole",
    "path_separator": "what stands between a label's levels; default: >, and `none` for nothing",
    "label_map": "a YAML file that renames or drops labels",
    "delimiter": "what stands between cells; `tab` for a tab",
    "encoding": "such as cp1251",
    "span_column": "a column of spans beside that of the labels",
    "judged_column": "a column that lists, for each row, the labels that were looked for",
    "translation_column": "a column with each text's translation",
    "group_column": "a column, such as the language, for whose values scores are given",
    "image_column": "a column with the paths of images, from the table's folder",
    "image_folder": "a folder in which to find those images by their names",
    "ocr_script": "latin, cyrillic, arabic and others, or a recogniser's .onnx file",
    "sheet": "the sheet of a workbook",
}
TRANSLATORS = ("openai", "local")
CHAT_FLAGS = {
    "model": (str, "the model's name"),
    "base_url": (str, "an OpenAI-compatible server, such as http://127.0.0.1:8080/v1"),
    "concurrency": (int, "requests in flight"),
    "max_tokens": (int, "the longest reply"),
    "timeout": (float, "seconds to wait for a reply"),
    "retries": (int, "further tries after 429, 5xx or a time-out"),
}
TRANSLATOR_FLAGS = CHAT_FLAGS | {
    "prompt": (str, "in place of ours; for a local model it holds {text}")
}


def parser_for(command: str, documentation: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        f"persuasion {command}",
        description=documentation,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, help="default: by -o's name")


def add_runs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--runs", type=Path, default=Path("runs"), metavar="DIR", help="default: runs"
    )


def add_trust(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trust-code", action="store_true", help="let the model run its own code")


def add_threshold(parser: argparse.ArgumentParser) -> None:
    def threshold(text: str) -> float | dict[str, float]:
        label, _, value = text.rpartition("=")
        if not 0 <= (number := float(value)) <= 1:
            raise argparse.ArgumentTypeError("give a number from 0 to 1")
        return {label: number} if label else number

    parser.add_argument(
        "--threshold",
        type=threshold,
        action="append",
        default=[],
        metavar="[LABEL=]X",
        help="in place of the model's own, for all labels or for one; may be repeated",
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    """What `model_of` needs beside the model's name."""
    add_threshold(parser)
    add_runs(parser)
    add_trust(parser)


def model_of(options: argparse.Namespace, name: str, precision: str | None = None) -> "Model":
    from persuasion.sweeps.lookup import load

    model = load(name, options.trust_code, precision, options.runs)
    for threshold in sorted(options.threshold, key=lambda one: isinstance(one, dict)):
        model = model.with_threshold(threshold)
    return model


def add_groups(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="COLUMN",
        help=f"{what}; for a date, COLUMN:year, quarter, month, week or day; may be repeated",
    )
    parser.add_argument(
        "--dates", metavar="HOW", help="their order, dmy, mdy or ymd; or their language, such as hr"
    )


def add_seed(parser: argparse.ArgumentParser) -> None:
    def seed(text: str) -> int:
        if not 0 <= (number := int(text)) < 2**32:
            raise argparse.ArgumentTypeError("give a whole number from 0")
        return number

    parser.add_argument("--seed", type=seed, default=0, metavar="N", help="default: 0")


def add_config_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="your own configs")


def count(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("give a number of at least 1")
    return number


def add_layout(parser: argparse.ArgumentParser, title: str) -> None:
    group = parser.add_argument_group(title)
    for name, text in LAYOUT_HELP.items():
        group.add_argument(f"--{name.replace('_', '-')}", metavar="X", help=text)
    group.add_argument(
        "--label-threshold", type=float, metavar="N", help="the votes or fraction that give a label"
    )
    group.add_argument(
        "--judged", action="append", metavar="LABEL", help="one that was looked for; repeat it"
    )
    group.add_argument("--blanks", choices=BLANKS, help="what one means among a label's zeros")
    group.add_argument("--ocr", choices=OCR_WHEN, default="auto", help="auto: if there is no text")
    group.add_argument("--read-as", choices=TEXT_FORMATS, help="default: by its content")
    group.add_argument("--offsets", choices=OFFSET_UNITS, help="what those of spans count")
    group.add_argument(
        "--finished",
        action=argparse.BooleanOptionalAction,
        help="whether the rows without a label were looked at",
    )
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether it has one")


def layout_of(options: argparse.Namespace) -> FileLayout:
    return FileLayout(**{key.name: getattr(options, key.name) for key in fields(FileLayout)})


def taxonomy_of(options: argparse.Namespace) -> str | None:
    """`--taxonomy` may name a run."""
    if options.taxonomy in (None, "infer") or Path(options.taxonomy).expanduser().exists():
        return options.taxonomy
    from persuasion.sweeps.lookup import find_folders

    return str(find_folders(options.taxonomy, options.runs)[0])


def add_translator(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    group = parser.add_argument_group("translation")
    group.add_argument(
        "--translate",
        choices=TRANSLATORS,
        default=default,
        help="`openai` sends the texts to a server; `local` runs a model here",
    )
    for name, (kind, text) in TRANSLATOR_FLAGS.items():
        flag = "--translate-model" if name == "model" else f"--{name.replace('_', '-')}"
        group.add_argument(flag, dest=f"translate_{name}", type=kind, metavar="X", help=text)


def translator_of(options: argparse.Namespace) -> "Translator | None":
    from persuasion.config import parts

    given = {name: getattr(options, f"translate_{name}") for name in TRANSLATOR_FLAGS}
    given = {name: value for name, value in given.items() if value is not None}
    if options.translate is None:
        if given:
            raise UserError("These options are for a translator. Add --translate openai or local.")
        return None
    part = parts.shipped("translate", options.translate) | given
    return parts.build(parts.typed("translate", part))


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace what this command did not write"
    )


def add_any_language(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--any-language",
        action="store_true",
        help="also texts in a language that it has not learnt",
    )


def add_by_hand(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--by-hand", action="store_true", help="a person gave SHEET's labels, however they look"
    )
