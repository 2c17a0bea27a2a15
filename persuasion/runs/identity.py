"""When two runs are the same: in their result, in their trained weights, or but for the seed."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from persuasion import hardware, parts
from persuasion.config import PART_GROUPS, USUAL_METRIC, Settings
from persuasion.data.corpora import Corpora
from persuasion.data.examples import Corpus, Split
from persuasion.data.styles import takes_written_breaks
from persuasion.files import digest
from persuasion.hashing import cell_identity, part_identity
from persuasion.hub import fetch_small, locate
from persuasion.runs.folder import Run, whole_runs
from persuasion.runs.long_texts import InWindows
from persuasion.systems.base import System

SPECIAL_TOKENS = 5  # at most. Any other token stands for a byte or more


def run_identity(
    settings: Settings,
    system: System,
    corpus: Corpus,
    translator: dict[str, Any] | None,
    teacher: Run | None,
    windows: InWindows,
) -> dict[str, Any]:
    """All that changes the result. Paths, devices and launchers do not."""
    options = part_identity(settings.system).items()
    training = {
        "system": {key: value for key, value in options if key not in system.located},
        **system.identity(),
        "seed": settings.seed,
        "taxonomy": digest(corpus.taxonomy.to_dict()),
    }
    if settings.refit:
        training["refit"] = [settings.folds, settings.data.split_seed]  # they choose its epoch
    if teacher:
        unlabelled = corpus.unlabelled and corpus.unlabelled.hash
        training["teacher"] = [teacher.hash, settings.model.teacher_share, unlabelled]
    if windows.training:
        training["windows"] = "in training"
    identity: dict[str, Any] = {
        "training": training,
        "data": corpus.content_hash,
        "style": part_identity(settings.style),
        "threshold": part_identity(settings.threshold),
        "translate": translator,
    }
    if settings.metric != USUAL_METRIC:
        metric = {"name": settings.objective, **part_identity(settings.metric)}
        (training if system.uses_metric else identity)["metric"] = metric  # it may pick the epoch
    if windows.scoring:
        identity["windows"] = True
    if _keeps_backslashes(settings, corpus):
        identity["written_breaks"] = False
    if corpus.additions_hash:
        identity["added"] = corpus.additions_hash
    if settings.sees:
        identity["images"] = corpus.images_hash
    if corpus.groups_hash:
        identity["groups"] = corpus.groups_hash
    if system.learns_spans:
        identity["spans"] = corpus.spans_hash
    return identity


def training_key(identity: dict[str, Any], system: System, train: Split, validation: Split) -> str:
    """Of styled splits. Validation counts, since it picks the epoch."""
    seen: list[Any] = [
        [inputs_hash(system, split), [sorted(labels) for labels in split.gold]]
        for split in (train, validation)
    ]
    if identity["training"].get("windows") == "in training":
        seen.append([train.texts, validation.texts])  # their tokens end at the length limit
    if system.learns_spans:
        seen.append([train.spans, validation.spans])
    return digest([identity["training"], seen])


def inputs_hash(system: System, split: Split) -> str:
    return digest(list(system.encode_examples(split)))


def find_finished(settings: Settings, corpora: Corpora) -> Run | None:
    """A quick answer, without torch: a run with these very settings, whose inputs are unchanged.

    None proves nothing. Only a plan's hash knows all the settings that give the same run.
    """
    ours = all(parts.is_ours(getattr(settings, group)) for group in PART_GROUPS)
    rests_on_more = settings.model.start_from or settings.model.teacher or settings.sees
    if not ours or rests_on_more or parts.options(settings.translate):
        return None
    wanted = cell_identity(settings) | {"data": None}
    for run in whole_runs(settings.output_folder):
        if run.is_ensemble:
            continue
        if cell_identity(run.result["settings"]) | {"data": None} == wanted:
            corpus, identity = corpora.get(settings), run.result["identity"]
            stored = (identity["data"], identity.get("groups"), run.taxonomy)
            same_data = stored == (corpus.content_hash, corpus.groups_hash, corpus.taxonomy)
            same_data &= identity.get("added") == corpus.additions_hash
            same_spans = identity.get("spans", corpus.spans_hash) == corpus.spans_hash
            same_data &= ("written_breaks" in identity) == _keeps_backslashes(settings, corpus)
            same_data &= _read_alike(run, settings, corpus)
            if same_data and same_spans and _would_train_alike(settings, identity["training"]):
                return run
    return None


def setting_names(runs: Sequence[Run]) -> list[str]:
    """Equal for runs that differ only in seed or fold."""
    versions = data_versions(runs)

    def name(run: Run) -> str:
        if run.is_ensemble:
            return run.result["hash"]
        identity = run.result["identity"]
        training = identity["training"] | {"seed": None}
        return digest(identity | {"training": training, "data": versions[identity["data"]]})

    return list(map(name, runs))


def data_versions(runs: Sequence[Run]) -> dict[str, str]:
    """For each run's data hash, a name that the folds of one corpus share, and no others."""
    cuts = (run.result["data"].get("folds", []) for run in runs)
    versions = {fold: digest(folds) for folds in cuts for fold in folds}
    # The first release did not list a run's other folds. There they go by the data's settings,
    # and the data has been edited when a fold comes again with other content.
    edits: dict[str, list[set[str]]] = {}
    for result in sorted((run.result for run in runs), key=lambda one: one["finished_at"]):
        data, fold = result["data"]["hash"], result["axes"].get("fold")
        if data not in versions and fold and result["kind"] == "run":
            settings = [result["settings"][key] for key in ("data", "limit", "train_on", "folds")]
            seen = edits.setdefault(cut := digest([settings, list(result["splits"])]), [set()])
            if fold in seen[-1]:
                seen.append(set())
            seen[-1].add(fold)
            versions[data] = digest([cut, len(seen)])
    return {run.result["data"]["hash"]: run.result["data"]["hash"] for run in runs} | versions


def _keeps_backslashes(settings: Settings, corpus: Corpus) -> bool:
    return takes_written_breaks(settings.style) and corpus.keeps_backslashes


def _read_alike(run: Run, settings: Settings, corpus: Corpus) -> bool:
    """0.1.0 cut long texts by default, so an early run is sure to stand only if it had none."""
    training, model = run.result["identity"]["training"], settings.model
    if not run.is_early or model.windows is not None:
        return bool(run.result["settings"]["model"].get("windows", False) == model.windows)
    if "model" not in training:
        return "embedder" not in training
    folder = fetch_small(locate(model.name, model.revision), ())
    positions = json.loads((folder / "config.json").read_bytes()).get("max_position_embeddings")
    most = min(model.max_length, positions or model.max_length) - SPECIAL_TOKENS
    splits = (corpus.all_train, *corpus.held_out.values())
    return all(len(text.encode()) <= most for split in splits for text in split.texts)


def _would_train_alike(settings: Settings, training: dict[str, Any]) -> bool:
    """Whether what the settings leave to this machine and to the hub is as it was."""
    now: dict[str, Any] = {}
    if "model" in training:
        now["model"] = locate(settings.model.name, settings.model.revision).fingerprint
        now["precision"] = hardware.real_precision(settings.precision)
        now["quantized"] = settings.model.quantize and find_spec("bitsandbytes") is not None
    for role in training.keys() & {"embedder", "ner"}:
        now[role] = locate(settings.system[role]).fingerprint
    return all(training.get(key, value) == value for key, value in now.items())
