"""`Classifier`: a fit is an ordinary run, on a copy of the texts that lies beside the runs."""

import json
import shutil
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self
from warnings import warn

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from persuasion.base.console import counted
from persuasion.base.errors import UserError, some
from persuasion.base.files import atomic, digest, private_folder, sha256_of, write_json
from persuasion.config.settings import Settings
from persuasion.corpora.split_files import NO_FILE
from persuasion.data.examples import Example
from persuasion.data.record_writers import write_records
from persuasion.data.taxonomy import Taxonomy
from persuasion.estimator.label_forms import BadInput, Form, labels_of
from persuasion.inference import opening
from persuasion.inference.inputs import as_examples, index_of
from persuasion.inference.model import Model, Options
from persuasion.pipeline import scheduler
from persuasion.reading.taxonomies import load_taxonomy
from persuasion.runs.folder import Run
from persuasion.scoring.scores import Probabilities
from persuasion.sweeps.hydra_adapter import compose

Labelling = Taxonomy | Mapping[str, Sequence[str]] | Sequence[str] | Path | str | None
SUREST = 1e-15  # the least distance of a probability from 0 and 1, so that its logit is finite
_one_at_a_time = threading.Lock()  # Hydra and torch's seed are global


class Classifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn estimator of texts, such as `Classifier("model=minilm", lr=1e-4)`.

    It takes settings as on the command line, or as keywords with `__` for a dot. `taxonomy` is a
    `Taxonomy`, a dict of each parent's children, a list or a file. By default it is that of the
    20 techniques if the labels are those, and else the labels' flat set.
    """

    def __init__(
        self,
        *words: str,
        overrides: Sequence[str] = (),
        taxonomy: Labelling = None,
        **settings: Any,
    ) -> None:
        self.overrides, self.taxonomy = (*words, *overrides) if words else overrides, taxonomy
        self._settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"overrides": self.overrides, "taxonomy": self.taxonomy, **self._settings}

    def set_params(self, **params: Any) -> Self:
        """Any setting can be set, and so be searched by `GridSearchCV`."""
        self.overrides = params.pop("overrides", self.overrides)
        self.taxonomy = params.pop("taxonomy", self.taxonomy)
        self._settings = self._settings | params
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train, or find the run finished. A tenth of the texts chooses the epoch and thresholds.

        `y` is names, lists of names, a 0/1 matrix or a column's name. A table may hold it.
        """
        examples, (labels, indexed) = _examples(X), labels_of(X, y)
        form = Form.of(labels, _taxonomy(self.taxonomy), indexed)
        if len(sets := form.label_sets(labels)) != len(examples):
            raise BadInput(f"There are {len(examples):,} texts, and labels for {len(sets):,}.")
        with _one_at_a_time:
            settings = self._composed(form)
            run = scheduler.run(_on_copies(settings, examples, sets, form.taxonomy))
        assert run
        self.run_ = Run(run.path.resolve())
        self.classes_, self.taxonomy_, self._form = form.classes, form.taxonomy, form
        self._loaded: list[Model] = []  # at its first use
        counts = Counter(name for own in sets for name in own)
        self._counts = [counts[name] for name in form.names]
        if not (settings.refit or settings.data.validation or settings.reads_descriptions):
            held = Counter(name for row in run.gold("validation")[0] for name in sets[int(row)])
            if unlearnt := sorted(counts.keys() - (counts - held).keys()):
                warn(
                    f"Only validation has {some(unlearnt)}. Give more texts of those.", stacklevel=2
                )
        return self

    @property
    def model_(self) -> Model:
        """The fitted model, as `load` gives it."""
        check_is_fitted(self, "run_")
        if not self._loaded:
            self._loaded.append(opening.load(self.run_.path, trust_code=True))  # the user's own
        return self._loaded[0]

    def predict(self, X: Any) -> Any:
        """In the form that `fit` was given."""
        probabilities, given = self._judged(X)
        if self._form.is_single:
            return self.classes_[probabilities.argmax(axis=1)]
        return self._form.answers(given, index_of(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """[texts, classes], in the order of `classes_`. With one label a text, a row sums to 1."""
        return self._judged(X)[0]

    @available_if(lambda self: not self._form.is_single)
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the logits of `predict_proba`, for several labels a text.

        scikit-learn's scorers prefer them, and would take two columns of probabilities for one.
        """
        return logit(self._judged(X)[0].clip(SUREST, 1 - SUREST))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The hF1. With one label a text and no hierarchy, that is the accuracy."""
        predicted = self.predict(X)
        return self._form.hf1(labels_of(X, y)[0], predicted, sample_weight)

    def save(self, folder: Path | str) -> Path:
        """Copy the model to a new folder, which `load` and every command take."""
        source, target = self.model_.folder, Path(folder).expanduser()
        if target.exists() and (target.is_file() or any(target.iterdir())):
            if _files(target) != _files(source):
                raise UserError(f"{target} holds something else. Remove it, or give a new name.")
            return target
        with atomic(target.resolve()) as scratch:
            shutil.copytree(source, scratch)
        return target

    def __getstate__(self) -> dict[str, Any]:
        """The weights stay in the run's folder."""
        return super().__getstate__() | ({"_loaded": []} if hasattr(self, "run_") else {})

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        words = [self.overrides] if isinstance(self.overrides, str) else self.overrides
        own = {"taxonomy": self.taxonomy} if self.taxonomy is not None else {}
        named = (f"{key}={one!r:.60}" for key, one in (own | self._settings).items())
        return f"Classifier({', '.join([*map(repr, words), *named])})"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array = True, True
        tags.input_tags.two_d_array, tags.classifier_tags.multi_label = False, True
        return tags

    def _composed(self, form: Form) -> Settings:
        words = self.overrides.split() if isinstance(self.overrides, str) else list(self.overrides)
        words += [f"{key.replace('__', '.')}={_spelt(one)}" for key, one in self._settings.items()]
        given = {word.partition("=")[0].lstrip("+"): word for word in words}
        if taken := sorted(given.keys() & {"data", "data.train", "data.taxonomy", "sweeps"}):
            raise BadInput(
                f"Leave {taken[0]}= out: `fit` takes the data, and `taxonomy=` its labels."
            )
        usual = {"threshold": "threshold=single"} if form.is_single and form.are_all_leaves else {}
        if (
            settings := compose(*({"data": "data=custom"} | usual | given).values())
        ).keep == "none":
            raise BadInput("A classifier needs its weights to predict. Leave keep=none out.")
        return settings

    def _judged(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """A text in another language is labelled too, since scikit-learn knows no skipping."""
        model, form = self.model_, self._form
        found = model.label(_examples(X), Options(False, None, any_language=True))
        if unanswered := [one.skipped for one in found if one.is_unanswered]:
            raise UserError(
                f"{counted(len(unanswered), 'text')} got {unanswered[0]}. `model_` skips those."
            )
        every: Probabilities = np.array([list(one.probabilities.values()) for one in found])
        every = every.reshape(len(found), len(form.taxonomy))
        own = form.exclusive(every) if form.is_single else every[:, form.columns]
        if form.is_single:
            if (silent := ~own.any(axis=1)).any():
                texts = counted(int(silent.sum()), "text")
                warn(
                    f"The model says nothing of {texts}, which get the commonest class.",
                    stacklevel=3,
                )
                own[silent] = self._counts
            own /= own.sum(axis=1, keepdims=True)
        return own, form.taxonomy.encode([one.labels for one in found])


def hf1_scorer(estimator: Any, X: Any, y: Any = None) -> float:
    """hF1, for `scoring=`. It takes a `Classifier`, or a pipeline or a search that ends in one."""
    inner = estimator
    while not isinstance(inner, Classifier):
        if hasattr(inner, "steps") or hasattr(inner, "best_estimator_"):
            inner = inner.steps[-1][1] if hasattr(inner, "steps") else inner.best_estimator_
        else:
            raise BadInput(
                f"{type(inner).__name__} has no taxonomy. Use make_scorer(persuasion.hf1)."
            )
    predicted = estimator.predict(X)
    return inner._form.hf1(labels_of(X, y)[0], predicted)


def hf1(y_true: Any, y_pred: Any, taxonomy: Labelling = None) -> float:
    """The hF1 of labels in any form that `Classifier` takes, for `make_scorer`."""
    return Form.of(y_true, _taxonomy(taxonomy), None).hf1(y_true, y_pred)


def _examples(texts: Any) -> list[Example]:
    try:
        examples, single = as_examples(texts)
    except UserError as error:
        raise BadInput(str(error)) from None
    if single:
        raise BadInput("Give several texts, as in a list, and not one string.")
    return examples


def _taxonomy(given: Labelling) -> Taxonomy | None:
    if given is None or isinstance(given, Taxonomy):
        return given
    if isinstance(given, str | Path):
        return None if given == "infer" else load_taxonomy(Path(given))
    with private_folder() as folder:  # so that it may have any form that a file may
        write_json(
            path := Path(folder, "taxonomy.json"),
            given if isinstance(given, Mapping) else dict.fromkeys(given, ()),
        )
        return load_taxonomy(path)


def _on_copies(
    settings: Settings, examples: list[Example], sets: list[list[str]], taxonomy: Taxonomy
) -> Settings:
    """The files are named by their content, so that a repeated fit finds its run."""
    pairs = enumerate(zip(examples, sets, strict=True))
    rows = [
        {"id": str(row), "text": one.text, "labels": sorted(set(own))} for row, (one, own) in pairs
    ]
    folder = settings.output_folder.resolve() / "data"
    texts, labels = folder / f"{digest(rows)}.jsonl", folder / f"{digest(taxonomy.to_dict())}.json"
    if not texts.exists():
        write_records(rows, texts, "jsonl")
    if not labels.exists():
        write_json(labels, taxonomy.to_dict())
    own = {"train": str(texts), "taxonomy": str(labels), "test": settings.data.test or NO_FILE}
    return replace(settings, data=replace(settings.data, **own))  # type: ignore[arg-type]


def _spelt(value: Any) -> str:
    """As on the command line."""
    if isinstance(value, str | Path):
        return str(value)
    return json.dumps(value, default=lambda numpy: numpy.tolist(), separators=(",", ":"))


def _files(folder: Path) -> dict[Path, str]:
    return {one.relative_to(folder): sha256_of(one) for one in folder.rglob("*") if one.is_file()}
