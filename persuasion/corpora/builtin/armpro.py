"""ArMPro has Arabic news paragraphs. They test another language, and have no training split."""

from persuasion.base.errors import UserError
from persuasion.config.file_layout import FileLayout
from persuasion.corpora.builtin.entry import BuiltIn, Rows, data_root
from persuasion.data.taxonomy import semeval
from persuasion.reading import Reading

FILE = "ArMPro_multilabel_dev_V2.jsonl"
NOT_JUDGED = "Glittering generalities (Virtue)"  # none of its techniques is that one


def read() -> Rows:
    if not (path := data_root() / "armpro" / FILE).is_file():
        raise UserError(f"ArMPro does not download itself. Get {FILE}, and save it as {path}.")
    judged = [label for label in semeval().labels if label != NOT_JUDGED]
    reading = Reading(path, semeval(), FileLayout(label_map="armpro", judged=judged), quiet=True)
    return (("test", example) for example in reading.examples())


CORPUS = BuiltIn(
    "news paragraphs", "Hasanain et al. (2024), ArMPro", "CC BY-NC-SA 4.0", read, language="ar"
)
