"""The settings of a run and the options of a sweep are declared here, with their constraints.

A key's entry under `Attributes` is its entry in the manual. Give a new key the default that keeps
the present behaviour, so that it enters no earlier hash.
"""

import re
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Gt, Interval

from persuasion.base.errors import UserError, did_you_mean
from persuasion.config.constraints import Amount, Count, Natural, OneOf, Share, validate
from persuasion.config.file_layout import FileLayout

TRAINING_GROUPS = ("step", "optimizer", "schedule")  # the parts that say how a network is updated
PART_GROUPS = (
    *("system", "style", "head", "loss", *TRAINING_GROUPS),
    *("threshold", "translate", "metric", "vision"),
)
REPEATS = ("seed", "fold")  # runs that differ only in these are one configuration, tried again
# The keys that arrange a corpus into a run's splits
ARRANGEMENT_KEYS = ("train_on", "fold", "folds", "fold_by", "limit", "evaluate", "refit")
ADDED_DATA_KEYS = (
    "augment",
    "augment_limit",
    "unlabelled",
)  # keys of `data` that touch only training
ANNOTATION_KEYS = ("tags", "note")  # stored apart from the settings, since they may change later
# The keys that change how a result is reached or shown, and never the result
EXECUTION_KEYS = (
    *("devices", "token_budget", "gradient_checkpointing", "fast", "checkpoint_minutes"),
    *("keep", "output_dir", "dry_run", "tracking", "cache_gb", "given"),
    *ANNOTATION_KEYS,
)
TRANSLATIONS = ("unused", "added", "instead")
USUAL_METRIC = {"name": "hF1", "_target_": "persuasion.scoring.metrics.hierarchical_f1"}
USUAL_STEP = {"name": "plain", "_target_": "persuasion.training.micro_batch.plain_step"}
USUAL_OPTIMIZER = {
    "name": "adamw",
    "_target_": "persuasion.training.optimizers.adamw",
    **{"beta1": 0.9, "beta2": 0.999, "eps": 1e-8},
}
USUAL_SCHEDULE = {"name": "linear", "_target_": "persuasion.training.schedules.linear"}
PRECISIONS = ("fp32", "bf16", "int8")


# A swappable piece: its `name`, the `_target_` that builds it, and that target's own options.
Part = dict[str, Any]
# A user's own part is stamped with a hash of its code, and with the class of ours that it extends.
CODE, EXTENDS = "_code_", "_extends_"
NOT_OPTIONS = ("name", "_target_", CODE, EXTENDS)


@dataclass
class EvaluationFile(FileLayout):
    """An evaluation file is one entry of `data.extra`, with the layout in which it is read.

    Attributes:
        path: The file to score the run on.
        language: The code of its texts' language.
    """

    path: str = ""
    language: str = "en"


@dataclass
class MixedCorpus(FileLayout):
    """A mixed corpus is one entry of a list in `data.train`, with the layout of its files.

    Attributes:
        path: The corpus's training file, or the name of a built-in corpus.
        name: The corpus's name in tables. By default it is the file's.
        validation: The corpus's validation file. Without one, a tenth is cut from its training
            file.
        test: The corpus's test file. If neither this nor `validation` is given, both are cut from
            its training file.
        language: The code of the language of the corpus's texts.
        genre: What kind of text the corpus holds, for the model card.
        weight: The weight of each of the corpus's examples in the loss.
        limit: The most examples to take from each of the corpus's splits, as a seeded sample.
        enriched: Whether the corpus was collected to hold many positives. By default it counts as
            enriched if it judged only some labels.
        train_only: Whether the corpus is only trained on, and never scored on. By default a
            model-labelled corpus is.
    """

    path: str = ""
    name: str | None = None
    validation: str | None = None
    test: str | None = None
    language: str = "en"
    genre: str | None = None
    weight: Annotated[float, Gt(0)] = 1.0
    limit: Count | None = None
    enriched: bool | None = None
    train_only: bool | None = None

    @staticmethod
    def of(values: dict[str, Any], number: int) -> "MixedCorpus":
        """Return the checked entry. `number` is its place in the list, for messages."""
        place = f"data.train, entry {number}"
        options = [option.name for option in fields(MixedCorpus)]
        for key in values.keys() - options:
            raise UserError(f"{place} has no option {key!r}.{did_you_mean(str(key), options)}")
        if not values.get("path"):
            raise UserError(f"{place} needs a `path`: a file, or the name of a built-in corpus.")
        try:
            return validate(MixedCorpus, values)
        except UserError as error:
            raise UserError(f"{place}: {error}") from None


@dataclass
class DataConfig(FileLayout):
    """The `data` settings name a run's corpus, and say how its files are read.

    Attributes:
        name: The corpus's name, as tables show it.
        train: Your own training file, or a list of files and built-in corpora to mix.
        validation: Your own validation file. Without one, a tenth is cut from the training file.
        test: Your own test file, or `none` for no test. If neither a test nor a validation file is
            given, both are cut from the training file.
        taxonomy: A file with the labels and their hierarchy, or `infer` to take them from the
            training labels.
        language: The code of the texts' language.
        extra: Further test files by name, each with a `path`, a `language` and the keys of a file's
            layout.
        split_seed: The seed with which splits are cut. It is apart from `seed`, so that all seeds
            of a sweep see the same splits.
        train_size: The number of training examples to use, or their share if it is below 1. A
            smaller sample lies within a larger one.
        augment: A file of further training examples, or `memes` for our model-written ones.
        augment_limit: How many examples to take from the start of `data.augment`.
        unlabelled: A file of texts without labels, for the teacher to label.
        keep_copies: Whether training keeps the texts that are copies of held-out ones.
        written_breaks: Whether a backslash and `n` in a text stand for a line break. By default the
            texts tell.
        translations: What becomes of a file's translations: they are `unused`, `added` to the
            training texts, or read `instead` of the foreign texts.
    """

    name: str = "auto"
    train: str | list[str | dict[str, Any]] | None = None
    validation: str | None = None
    test: str | None = None
    taxonomy: str | None = None
    language: str = "en"
    extra: dict[str, EvaluationFile] = field(default_factory=dict)
    split_seed: Natural = 0
    train_size: int | float | None = None
    augment: str | None = None
    augment_limit: Natural | None = None
    unlabelled: str | None = None
    keep_copies: bool = False
    written_breaks: bool | None = None
    translations: Annotated[str, OneOf(TRANSLATIONS)] = "unused"


@dataclass
class LoraConfig:
    """The `model.lora` settings describe the LoRA adapters that a decoder trains.

    Attributes:
        rank: The rank of the LoRA adapters that a decoder trains.
        alpha: LoRA's alpha. An adapter's output is scaled by alpha / rank.
        dropout: The dropout rate before each LoRA adapter.
        modules: The names of the layers that get a LoRA adapter.
    """

    rank: Count = 64
    alpha: Amount = 16.0
    dropout: Share = 0.1
    modules: list[str] = field(default_factory=lambda: ["q_proj", "v_proj"])


@dataclass
class ModelConfig:
    """The `model` settings name the pretrained backbone, and say which of it trains.

    Attributes:
        alias: The name of the choice of `model`, by which `recipe.model_lr` finds its learning
            rate.
        hub_id: The hub id that the choice of `model` stands for. To load another, set `model.name`.
        name: The pretrained model that is loaded: any hub id or folder.
        revision: The model's commit or branch on the hub.
        start_from: A finished run of the same model, whose backbone is trained further.
        keep_head: Whether the head of `model.start_from` is trained further too. That needs the
            same labels and the same `head`.
        start_unchecked: Whether to allow a `model.start_from` that may have seen texts which are
            held out here.
        max_length: The most tokens that the model reads at once.
        dropout: The backbone's dropout rate. By default it keeps the pretrained model's rates.
        quantize: Whether the base weights are loaded in 4 bits. It needs the `quantize` extra.
        trust_remote_code: Whether the code in the model's repository may run.
        lora: The adapters that a decoder trains.
        windows: Whether a text over `model.max_length` is read in windows, as it is by default.
            False cuts it.
        freeze: How many of the lowest layers do not train. With any number, the embeddings do not
            either.
        layers: How many of the lowest layers are kept. Those above are dropped.
        teacher: A finished run or an ensemble, whose probabilities the model learns.
        teacher_share: The teacher's share of a labelled text's target. The rest is its gold label.
    """

    alias: str = ""
    hub_id: str = ""
    name: str = ""
    revision: str | None = None
    start_from: str | None = None
    keep_head: bool = False
    start_unchecked: bool = False
    max_length: Annotated[int, Ge(3)] = 512
    dropout: Share | None = None
    quantize: bool = False
    trust_remote_code: bool = False
    lora: LoraConfig = field(default_factory=LoraConfig)
    windows: bool | None = None
    freeze: Natural | None = None
    layers: Count | None = None
    teacher: str | None = None
    teacher_share: Share = 0.5

    @property
    def label(self) -> str:
        """The label is a short name for tables. It is the alias only for the alias's own model."""
        name = self.name.replace("\\", "/").rstrip("/").rpartition("/")[2]
        name = self.alias if self.name == self.hub_id else name
        return f"{name}+run" if self.start_from else name


@dataclass
class TeacherConfig:
    """The `teacher` settings describe a run that trains first, on its student's data and fold.

    Attributes:
        name: The name of the choice of `teacher`.
        model: The teacher's pretrained model: any hub id or folder. Without one, no teacher trains.
        freeze: How many of the teacher's lowest layers do not train, as in `model.freeze`.
        layers: How many of the teacher's lowest layers are kept, as in `model.layers`.
        lr: The teacher's peak learning rate.
        epochs: The teacher's passes over the training texts.
        batch_size: The teacher's examples per update.
        translations: Whether a file's translations are `unused`, `added` or read `instead` by the
            teacher, as in `data.translations`.
    """

    name: str = "none"
    model: str | None = None
    freeze: Natural | None = None
    layers: Count | None = None
    lr: Amount = 5e-5
    epochs: Count = 3
    batch_size: Count = 16
    translations: Annotated[str, OneOf(TRANSLATIONS)] = "unused"


@dataclass
class RecipeConfig:
    """The `recipe` settings say how a model is fine-tuned.

    Attributes:
        name: The recipe's name, as tables show it.
        lr: The peak learning rate, unless `lr` or `recipe.model_lr` gives another.
        model_lr: Peak learning rates for particular models, by the name of the choice of `model`.
        epochs: The passes over the training texts, unless `epochs` is set.
        batch_size: The examples per update, unless `batch_size` is set.
        head_lr_factor: The head's learning rate, as a multiple of the backbone's.
        warmup: The share of all updates in which the learning rate rises to its peak.
        weight_decay: The optimiser's weight decay, which spares biases and norms.
        max_grad_norm: The norm to which gradients are clipped.
        pooling: How the tokens' vectors become one for the text: the model family's `native` way,
            the `first` token, the `last` token, or their `mean`.
        prior_bias: Whether the head's biases start at the labels' training frequencies.
        epoch_threshold: The threshold at which epochs are ranked on validation. `null` takes each
            epoch's own best.
        last_epoch: Whether to keep the last epoch and not the best, as suits a small validation
            split.
        probe: The C of a logistic regression on the pretrained vectors, as which the head starts.
            A smaller one regularises more. `null` starts the head at random.
    """

    name: str = "paper"
    lr: Amount = 5e-5
    model_lr: dict[str, float] = field(default_factory=dict)
    epochs: Natural = 10
    batch_size: Count = 128
    head_lr_factor: Amount = 1.0
    warmup: Share = 0.0
    weight_decay: Amount = 0.01
    max_grad_norm: Annotated[float, Ge(1e-6)] = 1.0
    pooling: Annotated[str, OneOf(("native", "first", "last", "mean"))] = "native"
    prior_bias: bool = False
    epoch_threshold: Share | None = 0.2
    last_epoch: bool = False
    probe: Annotated[float, Gt(0)] | None = None


@dataclass(kw_only=True)
class Settings:
    """The settings of one run say what is trained, on which data, and how.

    Get them from `compose`, which fills in the default choice of each group. `data`, `model`,
    `teacher` and `recipe` have fields of their own, which the manual's page of settings lists. Each
    other group is a dict of a `name`, the `_target_` that builds it, and its options.

    Attributes:
        data: The corpus, and how its files are read.
        system: The kind of classifier, such as a fine-tuned transformer or a baseline.
        model: The pretrained backbone, and which of its layers train.
        teacher: A model that trains first, and whose probabilities this one learns.
        vision: The encoder through which the model sees an example's picture.
        style: How a text is tidied before the model reads it.
        head: The layers that turn the backbone's vectors into a logit for each label.
        loss: The loss that fine-tuning minimises.
        step: How a micro-batch passes through the model and becomes its loss.
        optimizer: The rule that updates the weights from their gradients.
        schedule: How the learning rate goes on after its warm-up.
        recipe: The learning rate, the epochs and the other details of fine-tuning.
        threshold: The rule that turns probabilities into labels.
        metric: The score by which epochs, thresholds and the best run are chosen.
        translate: The translator of evaluation texts in another language.
        seed: The seed of new weights, shuffles and dropout.
        lr: The peak learning rate. By default it is the recipe's.
        epochs: The passes over the training texts. By default they are the recipe's.
        batch_size: The examples per update, on all devices together. By default they are the
            recipe's.
        patience: The number of epochs without a better validation score after which training stops.
            By default all epochs run.
        limit: The most examples to take from each split, as a seeded sample.
        train_on: The splits that are joined for training. If validation is among them, a tenth of
            the whole takes its place.
        folds: The number of folds into which train and validation together are cut.
        fold: The fold to validate on, from 0. On the command line, `all` makes a run for each.
        fold_by: What folds divide: by `example`, or by `corpus`, which leaves one corpus of
            `data.train` out of each fold and sets `folds`.
        refit: Whether to train on all folds together, after a run on each.
        evaluate: Whether the evaluation splits are scored. False leaves them all out.
        calibrate: Whether the model's probabilities are calibrated, where validation shows that
            this helps.
        span_edge: The share of the span threshold that a word beside a span must pass to join it.
            Below 1, spans are longer and fewer.
        precision: The numbers that training computes in: `fp32`, `bf16`, `int8` for an encoder's
            frozen layers on a CPU, or `auto`, which is bf16 on a GPU or CPU that has it.
        devices: The number of processes that train one run together.
        token_budget: The most tokens in a micro-batch. By default it is as many as memory allows.
        gradient_checkpointing: Whether activations are computed again to save memory. By default
            they are where memory is short.
        fast: Whether training and scoring take their shortcuts.
        cache_gb: The most disk, in GB, for the cached output of frozen layers. 0 keeps none.
        checkpoint_minutes: The minutes between checkpoints, which are the most that a hard kill can
            lose.
        keep: Which of a sweep's runs keep their weights on disk: the `best`, `all` or `none`.
        output_dir: The folder in which runs are stored.
        dry_run: Whether only to check the settings, list the runs and estimate their cost, without
            training.
        tracking: Whether runs are mirrored in MLflow.
        tags: Words to add to the run's tags, as in `tags=[paper,draft]`. `tags=-draft` removes one,
            and `tags=[]` all.
        note: A text that becomes the run's note. `note=` removes it.
        given: The keys that the user set, even to their defaults. `compose` fills it in.

    Examples:
        >>> import persuasion
        >>> settings = persuasion.compose("model=minilm", "head=flat", "epochs=3")
        >>> settings.model.name
        'sentence-transformers/all-MiniLM-L6-v2'
        >>> settings.head["name"], settings.epochs
        ('flat', 3)
    """

    data: DataConfig = field(default_factory=DataConfig)
    system: Part = field(default_factory=dict)
    model: ModelConfig = field(default_factory=ModelConfig)
    teacher: TeacherConfig = field(default_factory=TeacherConfig)
    vision: Part = field(default_factory={"name": "none"}.copy)
    style: Part = field(default_factory=dict)
    head: Part = field(default_factory=dict)
    loss: Part = field(default_factory=dict)
    step: Part = field(default_factory=USUAL_STEP.copy)
    optimizer: Part = field(default_factory=USUAL_OPTIMIZER.copy)
    schedule: Part = field(default_factory=USUAL_SCHEDULE.copy)
    recipe: RecipeConfig = field(default_factory=RecipeConfig)
    threshold: Part = field(default_factory=dict)
    metric: Part = field(default_factory=USUAL_METRIC.copy)
    translate: Part = field(default_factory=dict)

    seed: Annotated[int, Interval(ge=0, le=2**32 - 1)] = 0
    lr: Amount | None = None
    epochs: Natural | None = None
    batch_size: Count | None = None
    patience: Count | None = None
    limit: Count | None = None
    train_on: list[str] = field(default_factory=lambda: ["train"])
    folds: Annotated[int, Ge(2)] = 5
    fold: Natural | None = None
    fold_by: Annotated[str, OneOf(("example", "corpus"))] = "example"
    refit: bool = False
    evaluate: bool = True
    calibrate: bool = True
    span_edge: Annotated[float, Interval(gt=0, le=1)] = 1.0
    precision: Annotated[str, OneOf(("auto", *PRECISIONS))] = "auto"

    # The rest are EXECUTION_KEYS.
    devices: Count = 1
    token_budget: Count | None = None
    gradient_checkpointing: bool | None = None
    fast: bool = True
    cache_gb: Amount = 20.0
    checkpoint_minutes: Amount = 10.0
    keep: Annotated[str, OneOf(("best", "all", "none"))] = "best"
    output_dir: str = "runs"
    dry_run: bool = False
    tracking: bool = True
    tags: list[str] | None = None
    note: str | None = None
    given: list[str] = field(default_factory=list)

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
    def effective(self) -> dict[str, float]:
        """These are the three settings that default to the recipe's, as they are used."""
        size, epochs = self.effective_batch_size, self.effective_epochs
        return {"lr": self.effective_lr, "epochs": epochs, "batch_size": size}

    @property
    def objective(self) -> str:
        """The objective is the name of the metric by which everything is chosen."""
        return str(self.metric["name"])

    @property
    def uses_images(self) -> bool:
        return "_target_" in self.vision

    @property
    def is_taught(self) -> bool:
        return bool(self.model.teacher or self.teacher.model)

    @property
    def parts(self) -> dict[str, Part]:
        """The parts are the choices that name a class or a function, by their groups."""
        choices = {group: getattr(self, group) for group in PART_GROUPS}
        return {group: part for group, part in choices.items() if "_target_" in part}

    @property
    def built_in_system(self) -> str | None:
        """The built-in system is the class of ours that the system is or extends, by its name."""
        target = self.system.get(EXTENDS) or self.system.get("_target_", "")
        return target.rpartition(".")[2] if target.startswith("persuasion.") else None

    @property
    def fine_tunes(self) -> bool:
        return self.built_in_system == "FineTune"

    @property
    def reads_descriptions(self) -> bool:
        """A system that reads the labels' descriptions can do without training texts."""
        return "descriptions" in self.system and self.built_in_system is not None

    @property
    def output_folder(self) -> Path:
        return Path(self.output_dir).expanduser()

    def to_dict(self) -> dict[str, Any]:
        """Return the settings as they are stored, with the rate and sizes that are in effect."""
        unstored = ("given", *ANNOTATION_KEYS)
        stored = {key: value for key, value in asdict(self).items() if key not in unstored}
        return stored | self.effective

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Settings":
        """Return checked settings, or raise a `UserError` that names the faulty key."""
        settings = validate(Settings, values)
        for group in ("translate", "system"):
            if re.search(r"://[^/\s]*@|\?", str(getattr(settings, group).get("base_url"))):
                raise UserError(
                    f"{group}.base_url is stored with the run, so it may hold no password or "
                    "query. Put such a URL in OPENAI_BASE_URL, and a key in OPENAI_API_KEY."
                )
        size = settings.data.train_size
        if size is not None and not (0 < size < 1 or size // 1 == size > 1):
            raise UserError(
                f"data.train_size={size}: give a number of examples above 1, a share below 1, or "
                "null for all."
            )
        fold, folds = settings.fold, settings.folds
        if fold is not None and fold >= folds:
            raise UserError(f"fold={fold}: with folds={folds}, use 0 to {folds - 1}.")
        if settings.model.teacher and settings.teacher.model:
            raise UserError("Give teacher= to train a teacher, or model.teacher=RUN, not both.")
        if not settings.effective_epochs and not (settings.fine_tunes and settings.recipe.probe):
            raise UserError("epochs=0 would train nothing. Give 1 or more, or add recipe=probe.")
        if settings.refit and fold is not None:
            raise UserError("refit=true trains on all folds together. Leave fold out.")
        return settings


def flatten(values: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """Return nested settings as dotted keys and strings."""
    flat: dict[str, str] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = str(value)
    return flat
