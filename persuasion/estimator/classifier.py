"""This module holds `Classifier`, whose fit is an ordinary run on a copy of the texts."""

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

from persuasion.base.console import pluralize
from persuasion.base.errors import UserError, first_few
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
from persuasion.sweeps.hydra_adapter import compose

TaxonomyLike = Taxonomy | Mapping[str, Sequence[str]] | Sequence[str] | Path | str | None
ARGUMENTS = ("overrides", "taxonomy", "config_dir")  # any other parameter is a setting
SUREST = 1e-15  # the least distance of a probability from 0 and 1, so that its logit is finite
_fit_lock = threading.Lock()  # Hydra and torch's seed are global


class Classifier(ClassifierMixin, BaseEstimator):
    """A classifier is a scikit-learn estimator that trains on texts and predicts their labels.

    A fit is an ordinary run, so it resumes and is never repeated. It writes a copy of the texts
    to `data/` in the folder of runs. A pickled classifier only points to its run, so use `save`
    to keep or share a model.

    Args:
        *words: Settings as on the command line, such as `"model=minilm"`.
        overrides: More such settings, as a sequence or as one string with spaces between them.
            `get_params` and `set_params` know `words` by this name too.
        taxonomy: The labels' hierarchy, as a `Taxonomy`, a dict of each parent's children, a list
            of flat labels or the path of a file. By default it is that of the 20 techniques if
            the labels are those, and otherwise the labels are flat.
        config_dir: A folder with configs of your own, as `--config-dir` takes it.
        **settings: Settings as keywords, with `__` for a dot, such as `model__freeze=3`. They
            take precedence over `words` and `overrides`.

    Attributes:
        classes_: After `fit`, the classes in the order of the columns of `predict_proba`.
        taxonomy_: After `fit`, the `Taxonomy` that was used.
        run_: After `fit`, the finished `Run`.

    Examples:
        >>> import persuasion
        >>> texts = [f"Wake up, they lie to you on day {day}" for day in range(20)]
        >>> texts += [f"The library opens at nine on day {day}" for day in range(20)]
        >>> labels = ["alarm"] * 20 + ["notice"] * 20
        >>> classifier = persuasion.Classifier("system=tfidf", tracking=False).fit(texts, labels)
        >>> classifier.predict(["They lie to you", "The library opens"]).tolist()
        ['alarm', 'notice']
        >>> classifier.score(texts, labels)
        1.0
    """

    config_dir: Path | str | None = None  # one that an earlier release pickled has none of its own

    def __init__(
        self,
        *words: str,
        overrides: Sequence[str] = (),
        taxonomy: TaxonomyLike = None,
        config_dir: Path | str | None = None,
        **settings: Any,
    ) -> None:
        self.overrides, self.taxonomy = (*words, *overrides) if words else overrides, taxonomy
        self.config_dir, self._settings = config_dir, settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ARGUMENTS} | self._settings

    def set_params(self, **params: Any) -> Self:
        """Change settings for the next fit. So `GridSearchCV` can search any setting.

        Args:
            **params: `overrides`, `taxonomy`, `config_dir`, or any setting, with `__` for a dot.

        Returns:
            This classifier.
        """
        for name in params.keys() & ARGUMENTS:
            setattr(self, name, params.pop(name))
        self._settings = self._settings | params
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on the texts, or find that run finished.

        A tenth of the texts chooses the epoch and the thresholds. In a tiny corpus, folds choose
        them, and all texts are trained on.

        Args:
            X: The texts, as a list, a Series, a DataFrame or a Hugging Face dataset.
            y: The labels, as a name or number for each text, a list of names for each text, a 0/1
                matrix or DataFrame, or the name of a column of `X`. By default it is the column
                of `X` with a usual name, such as `labels`.

        Returns:
            This classifier, fitted.

        Raises:
            UserError: If the texts, the labels or the settings cannot be used.
        """
        examples, (labels, index_names) = _several_examples(X), labels_of(X, y)
        form = Form.of(labels, _as_taxonomy(self.taxonomy), index_names)
        if len(label_sets := form.label_sets(labels)) != len(examples):
            raise BadInput(
                f"There are {len(examples):,} texts, and labels for {len(label_sets):,}."
            )
        with _fit_lock:
            settings = self._compose_settings(form)
            run = scheduler.run(_with_copied_data(settings, examples, label_sets, form.taxonomy))
        assert run
        self.run_ = Run(run.path.resolve())
        self.classes_, self.taxonomy_, self._form = form.classes, form.taxonomy, form
        self._loaded: list[Model] = []  # filled at first use, as predicting may set no attribute
        counts = Counter(name for label_set in label_sets for name in label_set)
        self._counts = [counts[name] for name in form.names]
        if not (run.record.refit or settings.data.validation or settings.reads_descriptions):
            rows = map(int, run.gold("validation")[0])
            in_validation = Counter(name for row in rows for name in label_sets[row])
            if unlearnt := sorted(counts.keys() - (counts - in_validation).keys()):
                message = f"Only validation has {first_few(unlearnt)}. Give more texts of those."
                warn(message, stacklevel=2)
        return self

    @property
    def model_(self) -> Model:
        """This is the fitted `Model`, as `load` gives it, with evidence and `with_threshold`."""
        check_is_fitted(self, "run_")
        if not self._loaded:
            self._loaded.append(opening.load(self.run_.path, trust_code=True))  # the user's own
        return self._loaded[0]

    def predict(self, X: Any) -> Any:
        """Predict the labels of texts. None is skipped for its language.

        Args:
            X: The texts, in any form that `fit` takes.

        Returns:
            The labels in the form that `fit` was given: an array of classes, a list of names for
            each text, or a 0/1 matrix or DataFrame.
        """
        probabilities, predicted = self._predict_both(X)
        if self._form.is_single:
            return self.classes_[probabilities.argmax(axis=1)]
        return self._form.answers(predicted, index_of(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return every class's probability for each text.

        Args:
            X: The texts, in any form that `fit` takes.

        Returns:
            An array of shape (texts, classes), with columns in the order of `classes_`. With one
            label a text, each row sums to 1.
        """
        return self._predict_both(X)[0]

    @available_if(lambda self: not self._form.is_single)
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the logits of `predict_proba`, for several labels a text.

        scikit-learn's scorers prefer them, and would take two columns of probabilities for one.
        """
        return logit(self._predict_both(X)[0].clip(SUREST, 1 - SUREST))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the hierarchical F1 of the predictions for these texts.

        Args:
            X: The texts, in any form that `fit` takes.
            y: Their true labels, in any form that `fit` takes.
            sample_weight: A weight for each text. By default all count alike.

        Returns:
            The hF1, from 0 to 1. With one label a text and no hierarchy, that is the accuracy.
        """
        predicted = self.predict(X)
        return self._form.hf1(labels_of(X, y)[0], predicted, sample_weight)

    def save(self, folder: Path | str) -> Path:
        """Copy the fitted model to a folder, which `load` and every command take.

        Args:
            folder: A new or empty folder, or one that holds this very model already.

        Returns:
            The folder's path.

        Raises:
            UserError: If the folder holds something else.
        """
        source, target = self.model_.folder, Path(folder).expanduser()
        if target.exists() and (target.is_file() or any(target.iterdir())):
            if _file_hashes(target) != _file_hashes(source):
                raise UserError(f"{target} holds something else. Remove it, or give a new name.")
            return target
        with atomic(target.resolve()) as scratch:
            shutil.copytree(source, scratch)
        return target

    def __getstate__(self) -> dict[str, Any]:
        """Pickle without the weights, which stay in the run's folder."""
        return super().__getstate__() | ({"_loaded": []} if hasattr(self, "run_") else {})

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        words = [self.overrides] if isinstance(self.overrides, str) else self.overrides
        keywords = {"taxonomy": self.taxonomy, "config_dir": self.config_dir}
        keywords = {key: value for key, value in keywords.items() if value is not None}
        arguments = (f"{key}={value!r:.60}" for key, value in (keywords | self._settings).items())
        return f"Classifier({', '.join([*map(repr, words), *arguments])})"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array = True, True
        tags.input_tags.two_d_array, tags.classifier_tags.multi_label = False, True
        return tags

    def _compose_settings(self, form: Form) -> Settings:
        words = self.overrides.split() if isinstance(self.overrides, str) else list(self.overrides)
        for key, value in self._settings.items():
            words.append(f"{key.replace('__', '.')}={_as_override(value)}")
        by_key = {word.partition("=")[0].lstrip("+"): word for word in words}
        if reserved := sorted(by_key.keys() & {"data", "data.train", "data.taxonomy", "sweeps"}):
            raise BadInput(
                f"Leave {reserved[0]}= out: `fit` takes the data, and `taxonomy=` its labels."
            )
        defaults = {"data": "data=custom"}
        if form.is_single and form.are_all_leaves:
            defaults["threshold"] = "threshold=single"
        settings = compose(*(defaults | by_key).values(), config_dir=self.config_dir)
        if settings.keep == "none":
            raise BadInput("A classifier needs its weights to predict. Leave keep=none out.")
        return settings

    def _predict_both(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the classes' probabilities, and the predicted labels of the whole taxonomy.

        A text in another language is labelled too, since scikit-learn knows no skipping.
        """
        model, form = self.model_, self._form
        predictions = model.label(_several_examples(X), Options(False, None, any_language=True))
        unanswered = [prediction.skipped for prediction in predictions if prediction.is_unanswered]
        if unanswered:
            raise UserError(
                f"{pluralize(len(unanswered), 'text')} got {unanswered[0]}. `model_` skips those."
            )
        rows = [list(prediction.probabilities.values()) for prediction in predictions]
        of_labels = np.array(rows).reshape(len(rows), len(form.taxonomy))
        of_classes = form.exclusive(of_labels) if form.is_single else of_labels[:, form.columns]
        if form.is_single:
            if (silent := ~of_classes.any(axis=1)).any():
                texts = pluralize(int(silent.sum()), "text")
                message = f"The model says nothing of {texts}, which get the commonest class."
                warn(message, stacklevel=3)
                of_classes[silent] = self._counts
            of_classes /= of_classes.sum(axis=1, keepdims=True)
        return of_classes, form.taxonomy.encode([prediction.labels for prediction in predictions])


def hf1_scorer(estimator: Any, X: Any, y: Any = None) -> float:
    """Return a fitted estimator's hierarchical F1, as scikit-learn's `scoring=` wants it.

    Args:
        estimator: A fitted `Classifier`, or a pipeline or a search that ends in one.
        X: The texts, as the estimator takes them.
        y: Their true labels, in any form that `Classifier.fit` takes.

    Returns:
        The hF1 under the classifier's taxonomy, from 0 to 1.

    Raises:
        UserError: If the estimator does not end in a `Classifier`. Use `make_scorer(hf1)` for it.

    Examples:
        >>> import persuasion
        >>> texts = [f"Wake up, they lie to you on day {day}" for day in range(20)]
        >>> texts += [f"The library opens at nine on day {day}" for day in range(20)]
        >>> labels = ["alarm"] * 20 + ["notice"] * 20
        >>> classifier = persuasion.Classifier("system=tfidf", tracking=False).fit(texts, labels)
        >>> persuasion.hf1_scorer(classifier, ["They lie to you", "Wake up"], ["alarm", "notice"])
        0.5
    """
    inner = estimator
    while not isinstance(inner, Classifier):
        if hasattr(inner, "steps"):
            inner = inner.steps[-1][1]
        elif hasattr(inner, "best_estimator_"):
            inner = inner.best_estimator_
        else:
            raise BadInput(
                f"{type(inner).__name__} has no taxonomy. Use make_scorer(persuasion.hf1)."
            )
    predicted = estimator.predict(X)
    return inner._form.hf1(labels_of(X, y)[0], predicted)


def hf1(y_true: Any, y_pred: Any, taxonomy: TaxonomyLike = None) -> float:
    """Return the hierarchical F1 of predicted labels. It suits scikit-learn's `make_scorer`.

    Each text's labels are joined by their ancestors, and the F1 is micro-averaged over all texts.
    So a wrong label under the right parent earns partial credit.

    Args:
        y_true: The true labels, as a name for each text, a list of names for each text, or a 0/1
            matrix or DataFrame.
        y_pred: The predicted labels, in any of those forms.
        taxonomy: The labels' hierarchy, in any form that `Classifier` takes. By default it is that
            of the 20 techniques if the true labels are those, and otherwise the labels are flat.

    Returns:
        The hF1, from 0 to 1.

    Examples:
        >>> import persuasion
        >>> animals = {"animal": ["cat", "dog"]}
        >>> persuasion.hf1([["cat"], ["dog"]], [["cat"], ["cat"]], taxonomy=animals)
        0.75
    """
    return Form.of(y_true, _as_taxonomy(taxonomy), None).hf1(y_true, y_pred)


def _several_examples(texts: Any) -> list[Example]:
    try:
        examples, single = as_examples(texts)
    except UserError as error:
        raise BadInput(str(error)) from None
    if single:
        raise BadInput("Give several texts, as in a list, and not one string.")
    return examples


def _as_taxonomy(taxonomy: TaxonomyLike) -> Taxonomy | None:
    if taxonomy is None or isinstance(taxonomy, Taxonomy):
        return taxonomy
    if isinstance(taxonomy, str | Path):
        return None if taxonomy == "infer" else load_taxonomy(Path(taxonomy))
    children = taxonomy if isinstance(taxonomy, Mapping) else dict.fromkeys(taxonomy, ())
    with private_folder() as folder:  # so that it may have any form that a file may
        write_json(path := Path(folder, "taxonomy.json"), children)
        return load_taxonomy(path)


def _with_copied_data(
    settings: Settings, examples: list[Example], label_sets: list[list[str]], taxonomy: Taxonomy
) -> Settings:
    """Copy the data to files beside the runs, and return settings that name those.

    The files are named by their content, so that a repeated fit finds its run.
    """
    rows = [
        {"id": str(row), "text": example.text, "labels": sorted(set(label_set))}
        for row, (example, label_set) in enumerate(zip(examples, label_sets, strict=True))
    ]
    folder = settings.output_folder.resolve() / "data"
    texts, labels = folder / f"{digest(rows)}.jsonl", folder / f"{digest(taxonomy.to_dict())}.json"
    if not texts.exists():
        write_records(rows, texts, "jsonl")
    if not labels.exists():
        write_json(labels, taxonomy.to_dict())
    files = {"train": str(texts), "taxonomy": str(labels), "test": settings.data.test or NO_FILE}
    return replace(settings, data=replace(settings.data, **files))  # type: ignore[arg-type]


def _as_override(value: Any) -> str:
    """Return a setting's value as the command line spells it."""
    if isinstance(value, str | Path):
        return str(value)
    return json.dumps(
        value, default=lambda numpy: numpy.tolist(), separators=(",", ":"), ensure_ascii=False
    )


def _file_hashes(folder: Path) -> dict[Path, str]:
    files = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder): sha256_of(path) for path in files}
