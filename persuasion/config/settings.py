"""All settings, with their constraints. The comment on a key is its entry in the manual.

To add one, give it the default that keeps today's behaviour. It then enters no earlier hash.
"""

import math
import re
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Gt, Interval

from persuasion.base.errors import UserError, did_you_mean
from persuasion.config.constraints import Amount, Count, Natural, OneOf, Share, validated

PART_GROUPS = ("system", "style", "head", "loss", "threshold", "translate", "metric", "vision")
REPEATS = ("seed", "fold")  # runs that differ only in these are one setting, tried again
# Of a run's corpus
ARRANGEMENT = ("train_on", "fold", "folds", "fold_by", "limit", "evaluate", "refit")
ADDITIONS = ("augment", "augment_limit", "unlabelled")  # keys of `data` that touch only training
EXECUTION_KEYS = (
    *("devices", "token_budget", "gradient_checkpointing", "fast", "checkpoint_minutes"),
    *("keep", "output_dir", "dry_run", "tracking", "cache_gb", "given"),
)
TEXT_FORMATS = ("lines", "whole", "document", "table", "json", "fasttext", "conll")
OFFSET_UNITS = (
    *("characters", "utf16", "graphemes", "bytes", "lf", "crlf", "inclusive", "from-1"),
    *("tokens", "tokens-inclusive"),
)
BLANKS = ("absent", "unjudged")
OCR_WHEN = ("auto", "always", "never")
TRANSLATIONS = ("unused", "added", "instead")
ENSEMBLE_METHODS = ("vote", "mean", "stack")
USUAL_METRIC = {"name": "hF1", "_target_": "persuasion.scoring.metrics.hierarchical_f1"}
PRECISIONS = ("fp32", "bf16", "int8")


# A swappable piece: its `name`, the `_target_` that builds it, and that target's own options.
Part = dict[str, Any]
# A user's own part is stamped with a hash of its code, and with the class of ours that it extends.
CODE, EXTENDS = "_code_", "_extends_"
NOT_OPTIONS = ("name", "_target_", CODE, EXTENDS)


@dataclass
class FileLayout:
    """How to read a data file, where its content does not say. A column is a name or a position."""

    text_column: str | None = None  # the column of the texts
    label_column: str | None = None  # that of the labels; several as a,b or as topic_*
    id_column: str | None = None  # that of the ids
    label_names: str | None = None  # a file with one name a line, for labels given as indexes
    label_separator: str | None = None  # between the labels in a cell; `none` keeps it whole
    label_map: str | None = None  # a YAML file that renames or drops labels
    header: bool | None = None  # whether the first row names the columns
    delimiter: str | None = None  # between cells; `tab` for a tab
    encoding: str | None = None  # such as cp1251
    sheet: str | None = None  # of a workbook
    level_columns: str | None = None  # one column for each level of a tree, from the top
    path_separator: str | None = None  # between the levels of one label; by default >
    label_threshold: float | None = None  # the votes or share that give a label
    read_as: Annotated[str, OneOf(TEXT_FORMATS)] | None = None  # what kind of text file it is
    group_column: str | None = None  # scores are also given for each of its values
    span_column: str | None = None  # spans that stand beside the labels
    # What the offsets of spans count; by default the file's spans tell
    offsets: Annotated[str, OneOf(OFFSET_UNITS)] | None = None
    finished: bool | None = None  # false leaves out the rows without a label, as never looked at
    image_column: str | None = None  # paths of images, from the table's folder
    image_folder: str | None = None  # in which images are also found by their names
    ocr: Annotated[str, OneOf(OCR_WHEN)] = "auto"  # `auto` reads the image of a row without text
    ocr_script: str | None = None  # latin, cyrillic, arabic and others, or an .onnx recogniser
    judged: list[str] | None = None  # the labels that annotators looked for; the rest are unknown
    judged_column: str | None = None  # the same for each row; by default one called `judged`
    translation_column: str | None = None  # each text in `data.language`, for `data.translations`
    # What an empty cell means among the zeros of a label's column
    blanks: Annotated[str, OneOf(BLANKS)] | None = None

    def checked(self) -> "FileLayout":
        if self.label_column and self.level_columns:
            raise UserError("Set `label_column` or `level_columns`, not both.")
        if self.offsets not in (None, *OFFSET_UNITS):
            raise UserError(f"`offsets` is {self.offsets!r}. Give {', '.join(OFFSET_UNITS)}.")
        if self.blanks not in (None, *BLANKS):
            raise UserError(f"`blanks` is {self.blanks!r}. Give {' or '.join(BLANKS)}.")
        if self.label_threshold is not None and not 0 < self.label_threshold < math.inf:
            raise UserError("`label_threshold` must be a number above 0, such as 2 or 0.5.")
        return self


@dataclass
class EvaluationFile(FileLayout):
    path: str = ""
    language: str = "en"


@dataclass
class MixedCorpus(FileLayout):
    """One entry of a list in `data.train`. It takes the keys of a file's layout too."""

    path: str = ""  # its training file, or the name of a built-in corpus
    name: str | None = None  # as tables show it; by default the file's
    validation: str | None = None  # without it, a tenth is cut from the training file
    test: str | None = None  # if both are missing, this is cut from it too
    language: str = "en"  # of its texts
    genre: str | None = None  # what its texts are, for the model card
    weight: Annotated[float, Gt(0)] = 1.0  # of each of its examples in the loss
    limit: Count | None = None  # a seeded sample of at most so many examples of each split
    # Whether it was collected to hold many positives; by default, if it judged only some labels
    enriched: bool | None = None
    train_only: bool | None = None  # nothing is scored on it; by default, if it is model-written

    @staticmethod
    def of(values: dict[str, Any], number: int) -> "MixedCorpus":
        where, known = f"data.train, entry {number}", [key.name for key in fields(MixedCorpus)]
        for key in values.keys() - known:
            raise UserError(f"{where} has no option {key!r}.{did_you_mean(str(key), known)}")
        if not values.get("path"):
            raise UserError(f"{where} needs a `path`: a file, or the name of a built-in corpus.")
        try:
            return validated(MixedCorpus, values)
        except UserError as error:
            raise UserError(f"{where}: {error}") from None


@dataclass
class DataConfig(FileLayout):
    name: str = "auto"  # of the corpus, as tables show it
    # Your own training file, or a list of files and built-in corpora to mix
    train: str | list[str | dict[str, Any]] | None = None
    validation: str | None = None  # without it, a tenth is cut from the training file
    test: str | None = None  # if both are missing, this is cut from it too; `none` for no test
    taxonomy: str | None = None  # a file, or `infer` for the flat set of the training labels
    language: str = "en"  # of the texts
    # Further test files by name, each with a `path`, a `language` and the keys of a file's layout
    extra: dict[str, EvaluationFile] = field(default_factory=dict)
    split_seed: Natural = 0  # apart from `seed`, so that all seeds of a sweep see the same splits
    # Train on so many examples, or that share of them. A smaller sample lies within a larger one
    train_size: int | float | None = None
    augment: str | None = None  # a file of further training examples, or "memes" for ours
    augment_limit: Natural | None = None  # only its first so many
    unlabelled: str | None = None  # a file of texts for `model.teacher` to label
    keep_copies: bool = False  # training keeps its copies of held-out texts
    written_breaks: bool | None = None  # whether `\n` is a line break; by default the texts tell
    # Whether translations are trained on too, or are all that is read of foreign texts
    translations: Annotated[str, OneOf(TRANSLATIONS)] = "unused"


@dataclass
class LoraConfig:
    rank: Count = 64  # of the adapters that a decoder trains
    alpha: Amount = 16.0  # they are scaled by alpha / rank
    dropout: Share = 0.1  # before each adapter
    # The layers that get one
    modules: list[str] = field(default_factory=lambda: ["q_proj", "v_proj"])


@dataclass
class ModelConfig:
    alias: str = ""  # the config's own name
    hub_id: str = ""  # what that config stands for
    name: str = ""  # what is loaded: any hub id or folder
    revision: str | None = None  # a commit or branch on the hub
    start_from: str | None = None  # a run of this model, whose backbone is trained further
    keep_head: bool = False  # its head too, which needs the same labels and the same `head`
    start_unchecked: bool = False  # even if that run may have seen texts that are held out here
    max_length: Annotated[int, Ge(3)] = 512  # in tokens
    dropout: Share | None = None  # by default the pretrained model's rates
    quantize: bool = False  # load the base weights in 4 bits; needs the `quantize` extra
    trust_remote_code: bool = False  # run the code in the model's repository
    lora: LoraConfig = field(default_factory=LoraConfig)
    windows: bool | None = None  # a text over `max_length` is read in parts; false cuts it
    freeze: Natural | None = None  # the embeddings and so many of the lowest layers do not train
    layers: Count | None = None  # those above are dropped
    teacher: str | None = None  # a run or an ensemble, whose probabilities are learnt
    teacher_share: Share = 0.5  # of a labelled text's target. The rest is its gold label

    @property
    def label(self) -> str:
        """A short name for tables, which never passes another model off as the config's own."""
        name = self.name.replace("\\", "/").rstrip("/").rpartition("/")[2]
        name = self.alias if self.name == self.hub_id else name
        return f"{name}+run" if self.start_from else name


@dataclass
class TeacherConfig:
    """A teacher that is trained first, on its student's data and fold."""

    name: str = "none"  # the config's own name
    model: str | None = None  # any hub id or folder
    freeze: Natural | None = None  # as `model.freeze`
    layers: Count | None = None  # as `model.layers`
    lr: Amount = 5e-5  # its learning rate
    epochs: Count = 3  # its passes over the training texts
    batch_size: Count = 16  # its examples per update
    translations: Annotated[str, OneOf(TRANSLATIONS)] = "unused"  # as `data.translations`


@dataclass
class RecipeConfig:
    name: str = "paper"  # as tables show it
    lr: Amount = 5e-5  # the peak learning rate
    model_lr: dict[str, float] = field(default_factory=dict)  # in its place, by the model's config
    epochs: Count = 10  # passes over the training texts
    batch_size: Count = 128  # examples per update
    head_lr_factor: Amount = 1.0  # the head learns so many times faster than the backbone
    warmup: Share = 0.0  # the share of all updates in which the rate rises
    weight_decay: Amount = 0.01  # AdamW's
    max_grad_norm: Annotated[float, Ge(1e-6)] = 1.0  # gradients are clipped to it
    # How the tokens' vectors become one for the text
    pooling: Annotated[str, OneOf(("native", "first", "last", "mean"))] = "native"
    prior_bias: bool = False  # start the head's biases at the labels' training frequencies
    epoch_threshold: Share | None = 0.2  # for ranking epochs; `null` takes each epoch's best
    last_epoch: bool = False  # keep the last epoch, where validation is too small to find the best


@dataclass(kw_only=True)
class Settings:
    """All the settings of one run, as `compose` gives them."""

    data: DataConfig = field(default_factory=DataConfig)
    system: Part = field(default_factory=dict)
    model: ModelConfig = field(default_factory=ModelConfig)
    teacher: TeacherConfig = field(default_factory=TeacherConfig)
    vision: Part = field(default_factory={"name": "none"}.copy)
    style: Part = field(default_factory=dict)
    head: Part = field(default_factory=dict)
    loss: Part = field(default_factory=dict)
    recipe: RecipeConfig = field(default_factory=RecipeConfig)
    threshold: Part = field(default_factory=dict)
    metric: Part = field(default_factory=USUAL_METRIC.copy)
    translate: Part = field(default_factory=dict)

    seed: Annotated[int, Interval(ge=0, le=2**32 - 1)] = 0  # of new weights, shuffles and dropout
    lr: Amount | None = None  # the learning rate; by default the recipe's
    epochs: Count | None = None  # by default the recipe's
    batch_size: Count | None = None  # examples per update, on all devices; by default the recipe's
    limit: Count | None = None  # a seeded sample of at most so many examples of each split
    # Splits to join for training. If validation is one, a tenth of the whole takes its place
    train_on: list[str] = field(default_factory=lambda: ["train"])
    folds: Annotated[int, Ge(2)] = 5  # into which train and validation together are cut
    fold: Natural | None = None  # validate on this one, from 0; `all` makes a run for each
    # `corpus` leaves one corpus of `data.train` out of each fold, and sets `folds`
    fold_by: Annotated[str, OneOf(("example", "corpus"))] = "example"
    refit: bool = False  # after the folds, train on all of them together
    evaluate: bool = True  # false leaves every evaluation split out
    calibrate: bool = True  # its model's probabilities, where validation shows that this helps
    # `auto` is bf16 on a GPU or CPU that has it; `int8` is for an encoder's frozen layers on a CPU
    precision: Annotated[str, OneOf(("auto", *PRECISIONS))] = "auto"

    # The rest changes how a result is reached, and never the result.

    devices: Count = 1  # processes that train one run together
    token_budget: Count | None = None  # tokens per micro-batch; by default as memory allows
    gradient_checkpointing: bool | None = None  # by default on where memory is short
    fast: bool = True  # false turns off the shortcuts of training and scoring
    cache_gb: Amount = 20.0  # the most disk for the output of frozen layers; 0 keeps none
    checkpoint_minutes: Amount = 10.0  # the most that a hard kill can lose
    keep: Annotated[str, OneOf(("best", "all", "none"))] = "best"  # whose weights stay on disk
    output_dir: str = "runs"  # the folder of the runs
    dry_run: bool = False  # check, list and estimate, without training
    tracking: bool = True  # false leaves MLflow out
    given: list[str] = field(default_factory=list)  # the keys that the user set, even to a default

    @property
    def effective_lr(self) -> float:
        if self.lr is not None:
            return self.lr
        return self.recipe.model_lr.get(self.model.alias, self.recipe.lr)

    @property
    def effective_epochs(self) -> int:
        return self.recipe.epochs if self.epochs is None else self.epochs

    @property
    def effective_batch_size(self) -> int:
        return self.recipe.batch_size if self.batch_size is None else self.batch_size

    @property
    def schedule(self) -> dict[str, float]:
        """The three settings that default to the recipe's, as they are used."""
        size, epochs = self.effective_batch_size, self.effective_epochs
        return {"lr": self.effective_lr, "epochs": epochs, "batch_size": size}

    @property
    def objective(self) -> str:
        """The name of the metric by which everything is chosen."""
        return str(self.metric["name"])

    @property
    def uses_images(self) -> bool:
        return "_target_" in self.vision

    @property
    def is_taught(self) -> bool:
        return bool(self.model.teacher or self.teacher.model)

    @property
    def parts(self) -> dict[str, Part]:
        """The parts that name a class or a function, by their groups."""
        chosen = {group: getattr(self, group) for group in PART_GROUPS}
        return {group: part for group, part in chosen.items() if "_target_" in part}

    @property
    def built_in_system(self) -> str | None:
        """The name of our class that its system is or extends, such as `FineTune`."""
        target = self.system.get(EXTENDS) or self.system.get("_target_", "")
        return target.rpartition(".")[2] if target.startswith("persuasion.") else None

    @property
    def fine_tunes(self) -> bool:
        return self.built_in_system == "FineTune"

    @property
    def reads_descriptions(self) -> bool:
        """Whether its system labels by them, and so can do without training texts."""
        return "descriptions" in self.system and self.built_in_system is not None

    @property
    def output_folder(self) -> Path:
        return Path(self.output_dir).expanduser()

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "given"} | self.schedule

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Settings":
        settings = validated(Settings, values)
        for group in ("translate", "system"):
            if re.search(r"://[^/\s]*@|\?", str(getattr(settings, group).get("base_url"))):
                raise UserError(
                    f"{group}.base_url is stored with the run, so it may hold no password or "
                    "query. Put such a URL in OPENAI_BASE_URL, and a key in OPENAI_API_KEY."
                )
        if (size := settings.data.train_size) is not None and not (
            0 < size < 1 or size // 1 == size > 1
        ):
            raise UserError(
                f"data.train_size={size}: give a number of examples above 1, a share below 1, or "
                "null for all."
            )
        if (fold := settings.fold) is not None and fold >= (folds := settings.folds):
            raise UserError(f"fold={fold}: with folds={folds}, use 0 to {folds - 1}.")
        if settings.model.teacher and settings.teacher.model:
            raise UserError("Give teacher= to train a teacher, or model.teacher=RUN, not both.")
        if settings.refit and fold is not None:
            raise UserError("refit=true trains on all folds together. Leave fold out.")
        return settings

    def check(self) -> None:
        self.from_dict(asdict(self))


@dataclass
class SearchOptions:
    minutes: Amount | None = None  # a budget for all trials together
    workers: Count = 4  # jobs that a launcher starts
    seed: Natural = 0  # of the sampler
    random_trials: Natural = 5  # before TPE takes over
    prune: bool = True  # stop a trial early if it is behind
    min_epochs: Count = 1  # the first point at which a trial may be pruned
    # One trial in so many goes on, to so many times the epochs
    reduction: Annotated[int, Ge(2)] = 3


@dataclass
class EnsembleOptions:
    method: Annotated[str, OneOf(ENSEMBLE_METHODS)] | None = None  # ends a sweep with an ensemble
    threshold: str | None = None  # a choice of `threshold`; by default global
    votes: int | None = None  # that a label needs; by default the best number on validation
    top: Count | None = None  # only so many of the best settings; by default all, in a search 3


@dataclass(kw_only=True)
class SweepOptions:
    """The settings of a whole sweep, and of no single run."""

    jobs: Count = 1  # cells or trials at once, on this machine
    trials: Count | None = None  # makes the sweep a search, with this budget
    search: SearchOptions = field(default_factory=SearchOptions)
    ensemble: EnsembleOptions = field(default_factory=EnsembleOptions)

    @property
    def has_budget(self) -> bool:
        return self.trials is not None or self.search.minutes is not None

    @staticmethod
    def of(values: dict[str, Any]) -> "SweepOptions":
        options = validated(SweepOptions, values)
        if not options.has_budget and options.search != SearchOptions():
            raise UserError("The search options need a budget: trials=20 or search.minutes=60.")
        if options.ensemble.method is None and options.ensemble != EnsembleOptions():
            raise UserError("The ensemble options need ensemble.method=vote, mean or stack.")
        return options


def is_sweep_option(key: str) -> bool:
    return key.lstrip("+").partition(".")[0] in {one.name for one in fields(SweepOptions)}


def flattened(values: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """Nested settings as dotted keys and strings."""
    found: dict[str, str] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            found |= flattened(value, f"{prefix}{key}.")
        else:
            found[f"{prefix}{key}"] = str(value)
    return found
