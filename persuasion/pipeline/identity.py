"""This module says when two runs are the same: in their result, or in their trained weights."""

from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from persuasion.base.files import digest
from persuasion.config import parts
from persuasion.config.settings import CODE, USUAL_METRIC, Settings
from persuasion.corpora.loading import Corpora
from persuasion.data.examples import Corpus, Example, Split
from persuasion.data.styles import takes_written_breaks
from persuasion.formats.hashes import cell_identity, part_identity, training_choices
from persuasion.formats.result import Result
from persuasion.hub import locate
from persuasion.pipeline.long_texts import InWindows, has_texts_beyond_training
from persuasion.pipeline.run_data import RunData
from persuasion.runs.folder import Run
from persuasion.runs.listing import readable_runs
from persuasion.systems.base import System

BEYOND_TRAINING = "beyond training"
NO_PART: Any = {}

Identity = dict[str, Any]


def run_identity(
    data: RunData, windows: InWindows, teacher: Run | None, planned_teacher: Identity | None
) -> Identity:
    """Return all that changes a run's result. Paths, devices and launchers do not.

    `teacher` is a finished run, and `planned_teacher` the identity of one that is trained first.
    """
    settings, system, corpus = data.settings, data.system, data.corpus
    training = _training_identity(settings, system, corpus)
    if teacher or planned_teacher:
        training["teacher"] = _teaching_identity(settings, corpus, teacher, planned_teacher)
    if windows.training:
        training["windows"] = "in training"
    translator = data.translator
    translator_code = {CODE: settings.translate[CODE]} if CODE in settings.translate else {}
    identity: Identity = {
        "training": training,
        "style": part_identity(settings.style),
        "threshold": part_identity(settings.threshold),
        "translate": translator and translator.identity() | translator_code,
    }
    data_facts = _data_identity(settings, corpus).items()
    identity |= {key: value for key, value in data_facts if value is not None}
    if settings.metric != USUAL_METRIC:
        metric = {"name": settings.objective, **part_identity(settings.metric)}
        (training if system.uses_metric else identity)["metric"] = metric  # it may pick the epoch
    if not settings.calibrate:
        identity["calibrate"] = False
    if windows.scoring or windows.beyond_training:
        identity["windows"] = BEYOND_TRAINING if windows.beyond_training else True
    if system.learns_spans:
        identity["spans"] = corpus.spans_hash
        if settings.span_edge < 1:
            identity["span_edge"] = settings.span_edge
    return identity


def _data_identity(settings: Settings, corpus: Corpus) -> Identity:
    """Return what an identity says of the data, with None for each key that it leaves out."""
    keeps_backslashes = takes_written_breaks(settings.style) and corpus.keeps_backslashes
    return {
        "data": corpus.content_hash,
        "written_breaks": False if keeps_backslashes else None,
        "added": corpus.additions_hash or None,
        "images": corpus.images_hash if settings.uses_images else None,
        "weights": corpus.weights or None,
        "groups": corpus.groups_hash or None,
    }


def _training_identity(settings: Settings, system: System, corpus: Corpus) -> Identity:
    options = part_identity(settings.system).items()
    training = {
        "system": {key: value for key, value in options if key not in system.located},
        **system.identity(),
        "seed": settings.seed,
        "taxonomy": digest(corpus.taxonomy.to_dict()),
    }
    if settings.refit:
        training["refit"] = [settings.folds, settings.data.split_seed]  # they choose its epoch
        training["refit"] += [settings.fold_by] if settings.fold_by != "example" else []
    if CODE in settings.system and type(system).identity is System.identity:
        training["settings"] = _open_to_any_system(settings)
    return training


def _teaching_identity(
    settings: Settings, corpus: Corpus, teacher: Run | None, planned: Identity | None
) -> list[Any]:
    lesson = [settings.model.teacher_share, corpus.unlabelled and corpus.unlabelled.hash]
    if planned:  # its data and its seed are its student's
        training = {**planned["training"], "seed": None, "style": planned["style"]}
        return [training, *lesson, settings.teacher.translations]
    assert teacher
    images = [corpus.images_hash] if "vision" in teacher.record.axes else []
    return [teacher.hash, *lesson, *images]


def _open_to_any_system(settings: Settings) -> Identity:
    """Return the settings that count for a system which does not say which of them it reads."""
    cell = cell_identity(settings)
    identity = {key: cell[key] for key in ("model", "recipe", "precision", *settings.effective)}
    identity |= training_choices(settings)
    return identity | {"head": part_identity(settings.head), "loss": part_identity(settings.loss)}


def training_inputs(identity: Identity, data: RunData) -> list[Any]:
    """Return what a training sees of its data. Validation counts, since it picks the epoch."""
    train, validation = splits = data.styled(data.corpus.all_train), data.styled(data.corpus.tuning)
    inputs: list[Any] = [
        [inputs_hash(data.system, split), [sorted(labels) for labels in split.gold]]
        for split in splits
    ]
    if identity["training"].get("windows") == "in training":
        inputs.append([train.texts, validation.texts])  # their tokens end at the length limit
    if data.system.learns_spans:
        inputs.append([train.spans, validation.spans])
    if train.judged or train.sources or validation.judged:
        inputs.append([[split.judged, list(map(_how_it_counts, split))] for split in splits])
    if "teacher" in identity["training"] and (train.translations or train.sources):
        inputs.append([train.texts, train.translations])  # the teacher may tell more apart
    return inputs


def _how_it_counts(example: Example) -> Any:
    origin = example.source
    return origin and [example.corpus, origin.language, origin.weight, origin.enriched]


def inputs_hash(system: System, split: Split) -> str:
    """Return a hash that is equal for splits which the system cannot tell apart."""
    return digest(list(system.inputs(split)))


def find_finished(settings: Settings, corpora: Corpora) -> Run | None:
    """Return the finished run with these very settings and unchanged inputs, without torch.

    None proves nothing. Only a plan's hash knows all the settings that give the same run.
    """
    rests_on_more = (
        not all(map(parts.is_ours, settings.parts.values()))
        or settings.model.start_from
        or settings.is_taught
        or settings.uses_images
        or settings.reads_descriptions
        or parts.options(settings.translate)
    )
    if rests_on_more:
        return None
    choices = _choices(settings)
    runs = [
        run
        for run in readable_runs(settings.output_folder)
        if run.record.follows_from_its_settings
        and _choices(run.record.settings) == choices
        and _has_same_data(run.record, settings, corpora)
        and _has_same_models(run.record.identity["training"], settings)
    ]
    return runs[0] if len(runs) == 1 else None  # else there is one in each precision


def _choices(settings: Settings) -> Identity:
    """Return the settings that shape a run, apart from where its data lies."""
    # Parts are compared as they are written, since their defaults would take importing their code.
    without_parts = replace(settings, **dict.fromkeys(settings.parts, NO_PART))
    return (
        cell_identity(without_parts)
        | settings.parts
        | {"data": None, "windows": settings.model.windows}
    )


def _has_same_data(result: Result, settings: Settings, corpora: Corpora) -> bool:
    corpus, stored = corpora.get(settings), result.identity
    expected = _data_identity(settings, corpus)
    # Only a system knows whether these two count, so either leaves the question to a plan.
    if "spans" in stored:
        expected["spans"] = corpus.spans_hash
    if has_texts_beyond_training(settings, corpora):
        expected["windows"] = BEYOND_TRAINING
    is_same = all(stored.get(key) == value for key, value in expected.items())
    return is_same and result.decision.taxonomy == corpus.taxonomy


def _has_same_models(training: Identity, settings: Settings) -> bool:
    """Return whether what the settings leave to this machine and to the hub is as it was."""
    current: Identity = {}
    if "model" in training:
        current["model"] = locate(settings.model.name, settings.model.revision).fingerprint
        current["quantized"] = settings.model.quantize and find_spec("bitsandbytes") is not None
    for role in training.keys() & {"embedder", "ner"}:
        current[role] = locate(settings.system[role]).fingerprint
    return all(training.get(key, value) == value for key, value in current.items())
