"""When two runs are the same: in their result, or in their trained weights."""

from importlib.util import find_spec
from typing import Any

from persuasion.base.files import digest
from persuasion.config import parts
from persuasion.config.settings import CODE, USUAL_METRIC, Part, Settings
from persuasion.corpora.loading import Corpora
from persuasion.data.examples import Corpus, Example, Split
from persuasion.data.styles import takes_written_breaks
from persuasion.formats.early_runs import reads_long_texts_alike
from persuasion.formats.hashes import cell_identity, part_identity
from persuasion.hub import locate
from persuasion.pipeline.long_texts import InWindows, has_texts_beyond_training
from persuasion.runs.folder import Run, whole_runs
from persuasion.systems.base import System

BEYOND_TRAINING = "beyond training"


def run_identity(
    settings: Settings,
    system: System,
    corpus: Corpus,
    translator: dict[str, Any] | None,
    teacher: Run | None,
    planned_teacher: dict[str, Any] | None,
    windows: InWindows,
) -> dict[str, Any]:
    """All that changes the result. Paths, devices and launchers do not.

    `planned_teacher` is the identity of one that is trained first.
    """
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
    if teacher:
        unlabelled = corpus.unlabelled and corpus.unlabelled.hash
        images = [corpus.images_hash] if "vision" in teacher.record.axes else []
        training["teacher"] = [teacher.hash, settings.model.teacher_share, unlabelled, *images]
    if planned_teacher:  # its data and its seed are its student's
        own = {**planned_teacher["training"], "seed": None, "style": planned_teacher["style"]}
        unlabelled = corpus.unlabelled and corpus.unlabelled.hash
        reading = settings.teacher.translations
        training["teacher"] = [own, settings.model.teacher_share, unlabelled, reading]
    if windows.training:
        training["windows"] = "in training"
    identity: dict[str, Any] = {
        "training": training,
        "data": corpus.content_hash,
        "style": part_identity(settings.style),
        "threshold": part_identity(settings.threshold),
        "translate": translator and translator | _code_of(settings.translate),
    }
    if settings.metric != USUAL_METRIC:
        metric = {"name": settings.objective, **part_identity(settings.metric)}
        (training if system.uses_metric else identity)["metric"] = metric  # it may pick the epoch
    if not settings.calibrate:
        identity["calibrate"] = False
    if windows.scoring or windows.beyond_training:
        identity["windows"] = BEYOND_TRAINING if windows.beyond_training else True
    if _keeps_backslashes(settings, corpus):
        identity["written_breaks"] = False
    if corpus.additions_hash:
        identity["added"] = corpus.additions_hash
    if settings.uses_images:
        identity["images"] = corpus.images_hash
    if corpus.weights:
        identity["weights"] = corpus.weights
    if corpus.groups_hash:
        identity["groups"] = corpus.groups_hash
    if system.learns_spans:
        identity["spans"] = corpus.spans_hash
    return identity


def _open_to_any_system(settings: Settings) -> dict[str, Any]:
    """Return the settings that count for a system which does not say which of them it reads."""
    chosen = cell_identity(settings)
    named = {group: part_identity(getattr(settings, group)) for group in ("head", "loss")}
    return {
        key: chosen[key] for key in ("model", "recipe", "precision", *settings.schedule)
    } | named


def _code_of(part: Part) -> dict[str, str]:
    return {CODE: part[CODE]} if CODE in part else {}


def learnt_inputs(
    identity: dict[str, Any], system: System, train: Split, validation: Split
) -> list[Any]:
    """Return what a training sees of these styled splits. Validation picks the epoch."""
    seen: list[Any] = [
        [inputs_hash(system, split), [sorted(labels) for labels in split.gold]]
        for split in (train, validation)
    ]
    if identity["training"].get("windows") == "in training":
        seen.append([train.texts, validation.texts])  # their tokens end at the length limit
    if system.learns_spans:
        seen.append([train.spans, validation.spans])
    if train.judged or train.sources or validation.judged:
        seen.append([[one.judged, list(map(_how_it_counts, one))] for one in (train, validation)])
    if "teacher" in identity["training"] and (train.translations or train.sources):
        seen.append([train.texts, train.translations])  # the teacher may tell more apart
    return seen


def _how_it_counts(one: Example) -> Any:
    return one.source and [one.corpus, one.source.language, one.source.weight, one.source.enriched]


def inputs_hash(system: System, split: Split) -> str:
    return digest(list(system.inputs(split)))


def find_finished(settings: Settings, corpora: Corpora) -> Run | None:
    """A quick answer, without torch: a run with these very settings, whose inputs are unchanged.

    None proves nothing. Only a plan's hash knows all the settings that give the same run.
    """
    ours = all(map(parts.is_ours, settings.parts.values()))
    rests_on_more = settings.model.start_from or settings.is_taught or settings.uses_images
    rests_on_more = rests_on_more or settings.reads_descriptions
    if not ours or rests_on_more or parts.options(settings.translate):
        return None
    wanted = cell_identity(settings) | {"data": None}
    found = []
    for run in whole_runs(settings.output_folder):
        if run.is_ensemble:
            continue
        if cell_identity(run.record.settings) | {"data": None} == wanted:
            corpus, identity = corpora.get(settings), run.record.identity
            stored = (identity["data"], identity.get("groups"), run.taxonomy)
            same_data = stored == (corpus.content_hash, corpus.groups_hash, corpus.taxonomy)
            same_data &= identity.get("added") == corpus.additions_hash
            same_data &= identity.get("weights", {}) == corpus.weights
            same_spans = identity.get("spans", corpus.spans_hash) == corpus.spans_hash
            same_data &= ("written_breaks" in identity) == _keeps_backslashes(settings, corpus)
            same_data &= reads_long_texts_alike(run.record, settings, corpus)
            same_data &= identity.get("windows") == BEYOND_TRAINING or not (
                has_texts_beyond_training(settings, corpora)
            )
            if same_data and same_spans and _would_train_alike(settings, identity["training"]):
                found.append(run)
    return found[0] if len(found) == 1 else None  # else there is one in each precision


def _keeps_backslashes(settings: Settings, corpus: Corpus) -> bool:
    return takes_written_breaks(settings.style) and corpus.keeps_backslashes


def _would_train_alike(settings: Settings, training: dict[str, Any]) -> bool:
    """Whether what the settings leave to this machine and to the hub is as it was."""
    now: dict[str, Any] = {}
    if "model" in training:
        now["model"] = locate(settings.model.name, settings.model.revision).fingerprint
        now["quantized"] = settings.model.quantize and find_spec("bitsandbytes") is not None
    for role in training.keys() & {"embedder", "ner"}:
        now[role] = locate(settings.system[role]).fingerprint
    return all(training.get(key, value) == value for key, value in now.items())
