"""The commands share a parser, some arguments, and the functions that read those."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from persuasion.base.errors import UserError
from persuasion.config.file_layout import BLANKS, OCR_WHEN, OFFSET_UNITS, TEXT_FORMATS, FileLayout

if TYPE_CHECKING:
    from persuasion.data.translation import Translator
    from persuasion.inference.model import Model

MODEL_HELP = "a run or an ensemble (a folder, a hash's start, `best`), a saved model, or a hub id"
OCR_SCRIPT_HELP = "the script in images: latin, cyrillic, arabic and others, or an .onnx recogniser"
# Each of these fields of `FileLayout` takes a word, and has its placeholder and its help here.
LAYOUT_OPTIONS = {
    "text_column": ("COLUMN", "the column of the texts, by its name or its position from 0"),
    "label_column": ("COLUMN", "the column of the labels; several as `a,b` or as `topic_*`"),
    "level_columns": ("A,B", "one column for each level of a tree of labels, from the top"),
    "id_column": ("COLUMN", "the column of the ids; `none` numbers the rows"),
    "label_names": ("FILE", "a file with one name a line, for labels as indexes or 0/1 vectors"),
    "label_separator": ("X", "what stands between the labels in a cell; `none` keeps it whole"),
    "path_separator": ("X", "what stands between a label's levels, or `none`; default: `>`"),
    "label_map": ("FILE", "a YAML file that renames or drops labels"),
    "delimiter": ("X", "what stands between cells; `tab` for a tab"),
    "encoding": ("NAME", "the file's encoding, such as cp1251; default: detected"),
    "span_column": ("COLUMN", "a column of spans, beside that of the labels"),
    "judged_column": ("COLUMN", "a column that lists each row's labels that were looked for"),
    "translation_column": ("COLUMN", "a column with each text's translation"),
    "group_column": ("COLUMN", "a column, such as the language, for whose values scores are given"),
    "image_column": ("COLUMN", "a column with the paths of images, from the table's folder"),
    "image_folder": ("DIR", "a folder in which to find the images by their names"),
    "ocr_script": ("SCRIPT", OCR_SCRIPT_HELP),
    "sheet": ("NAME", "the sheet to read, in a workbook"),
    "facts": ("TABLE", "a table with a row for each document: its file's name, and its facts"),
}
CHAT_OPTIONS = {
    "base_url": (str, "URL", "an OpenAI-compatible server, such as `http://127.0.0.1:8080/v1`"),
    "concurrency": (int, "N", "how many requests may be open at once"),
    "max_tokens": (int, "N", "the most tokens in a reply"),
    "timeout": (float, "SECONDS", "how long to wait for a reply"),
    "retries": (int, "N", "how often to try again after a status of 429 or 5xx, or a time-out"),
}


class Parser(argparse.ArgumentParser):
    """A command's parser asks for a help text for every argument, and adds the default to it."""

    def __init__(self, command: str, docstring: str | None) -> None:
        raw = argparse.RawDescriptionHelpFormatter
        super().__init__(f"persuasion {command}", description=docstring, formatter_class=raw)
        self._add_argument = self.add_argument

    def section(self, title: str) -> None:
        """Put the arguments that follow under a title of their own in `--help`."""
        self._add_argument = self.add_argument_group(title).add_argument

    def add(self, names: str, metavar: str | None, meaning: str, **options: Any) -> None:
        """Add an argument that takes a value. `names` are parted by spaces, as in `-n --size`."""
        if options.get("default") not in (None, []):
            meaning += f"; default: {options['default']}"
        self._add_argument(*names.split(), metavar=metavar, help=meaning, **options)

    def add_flag(self, names: str, meaning: str) -> None:
        self._add_argument(*names.split(), action="store_true", help=meaning)

    def add_switch(self, name: str, meaning: str) -> None:
        """Add `--name` and `--no-name`. Without either, the value is None."""
        self._add_argument(name, action=argparse.BooleanOptionalAction, help=meaning)

    def add_count(self, names: str, meaning: str, default: int | None = None) -> None:
        self.add(names, "N", meaning, type=count, default=default)

    def add_repeated(self, name: str, metavar: str, meaning: str, **options: Any) -> None:
        meaning += "; may be repeated"
        self.add(name, metavar, meaning, action="append", **{"default": [], **options})

    def add_output(self, metavar: str, meaning: str, **options: Any) -> None:
        self.add("-o --output", metavar, meaning, type=Path, **options)

    def add_overwrite(self) -> None:
        self.add_flag("--overwrite", "replace the output even if this command did not write it")

    def add_json(self) -> None:
        self.add_flag("--json", "print the result as JSON in place of text")

    def add_runs(self, meaning: str = "the folder that holds the runs") -> None:
        self.add("--runs", "DIR", meaning, type=Path, default=Path("runs"))

    def add_trust(self) -> None:
        self.add_flag("--trust-code", "let the model run code that is not part of persuasion")

    def add_model_options(self) -> None:
        """Add what `model_of` needs beside the model's name."""
        meaning = "a threshold in place of the model's own, for all labels or for one"
        self.add_repeated("--threshold", "[LABEL=]X", meaning, type=threshold)
        self.add_runs()
        self.add_trust()

    def add_any_language(self) -> None:
        self.add_flag("--any-language", "also label texts in a language that the model lacks")

    def add_by_hand(self) -> None:
        self.add_flag("--by-hand", "a person gave SHEET's labels, though they look like a model's")

    def add_descriptions(self) -> None:
        meaning = "a YAML file that describes the labels, as `label: a sentence`"
        self.add("--descriptions", "FILE", meaning, type=Path)

    def add_config_dir(self) -> None:
        self.add("--config-dir", "DIR", "a folder with configs of your own", type=Path)

    def add_groups(self, purpose: str) -> None:
        meaning = f"{purpose}; for a date, COLUMN:year, quarter, month, week or day"
        self.add_repeated("--by", "COLUMN", meaning)
        self.add("--dates", "HOW", "the dates' order (dmy, mdy or ymd), or their language, as `hr`")

    def add_layout(self, title: str) -> None:
        """Add a section with an option for each field of `FileLayout`, which `layout_of` reads."""
        self.section(title)
        for field, (metavar, meaning) in LAYOUT_OPTIONS.items():
            self.add(f"--{field.replace('_', '-')}", metavar, meaning)
        self.add("--label-threshold", "N", "the votes or the share that give a label", type=float)
        meaning = "a label that annotators looked for, if they did not look for all"
        self.add_repeated("--judged", "LABEL", meaning, default=None)
        self.add("--blanks", None, "what an empty cell means among a label's zeros", choices=BLANKS)
        meaning = "when to read the words in an image; `auto` does so for a row without a text"
        self.add("--ocr", None, meaning, choices=OCR_WHEN, default="auto")
        self.add(
            "--read-as", None, "the kind of text file; default: detected", choices=TEXT_FORMATS
        )
        self.add("--offsets", None, "what the offsets of spans count", choices=OFFSET_UNITS)
        self.add_switch("--finished", "whether someone has looked at the rows that have no label")
        self.add_switch("--header", "whether the first row names the columns")

    def add_chat_options(self) -> None:
        for key, (kind, metavar, meaning) in CHAT_OPTIONS.items():
            self.add(f"--{key.replace('_', '-')}", metavar, meaning, type=kind)

    def add_translator(self, default: str | None = None) -> None:
        """Add a section with the options that `translator_of` reads."""
        self.section("translation")
        meaning = "the translator: `openai` sends the texts to a server, `local` runs a model here"
        self.add("--translate", None, meaning, choices=("openai", "local"), default=default)
        self.add("--translate-model", "NAME", "the model that translates")
        self.add_chat_options()
        self.add("--prompt", "TEXT", "a prompt in place of ours; a local model's holds `{text}`")


# These are types of arguments. Their names appear in argparse's "invalid count value".
def count(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("give a number of at least 1")
    return number


def seed(text: str) -> int:
    if not 0 <= (number := int(text)) < 2**32:
        raise argparse.ArgumentTypeError("give a whole number from 0")
    return number


def threshold(text: str) -> float | dict[str, float]:
    label, _, value = text.rpartition("=")
    if not 0 <= (number := float(value)) <= 1:
        raise argparse.ArgumentTypeError("give a number from 0 to 1")
    return {label: number} if label else number


def model_of(options: argparse.Namespace, name: str, precision: str | None = None) -> "Model":
    """Load the named model with `--threshold`, where one label's wins over that for all."""
    from persuasion.catalog.load_model import load

    model = load(name, options.trust_code, precision, options.runs)
    for value in sorted(options.threshold, key=lambda value: isinstance(value, dict)):
        model = model.with_threshold(value)
    return model


def layout_of(options: argparse.Namespace) -> FileLayout:
    return FileLayout(**{field.name: getattr(options, field.name) for field in fields(FileLayout)})


def taxonomy_of(options: argparse.Namespace) -> str | None:
    """Return `--taxonomy`, with the name of a run turned into its folder."""
    if options.taxonomy in (None, "infer") or Path(options.taxonomy).expanduser().exists():
        return options.taxonomy
    from persuasion.catalog.run_names import find_folders

    return str(find_folders(options.taxonomy, options.runs)[0])


def chat_settings(options: argparse.Namespace, **extra: Any) -> dict[str, Any]:
    """Return those of the chat options, and of the `extra` ones, that the user has set."""
    settings = extra | {key: getattr(options, key) for key in CHAT_OPTIONS}
    return {key: value for key, value in settings.items() if value is not None}


def translator_of(options: argparse.Namespace) -> "Translator | None":
    from persuasion.config import parts

    settings = chat_settings(options, model=options.translate_model, prompt=options.prompt)
    if options.translate is None:
        if settings:
            raise UserError("These options are for a translator. Add --translate openai or local.")
        return None
    part = parts.shipped_part("translate", options.translate) | settings
    return parts.build(parts.check_options("translate", part))
