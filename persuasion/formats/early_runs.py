"""The runs of earlier releases: correcting their results as they are read, and finding them again.

Their files stay as they are. An upgrade never trains a run again that was right.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from persuasion.base.cache import TextCache
from persuasion.base.errors import UserError
from persuasion.base.files import digest
from persuasion.config import parts
from persuasion.config.settings import Settings
from persuasion.data.examples import Corpus
from persuasion.data.taxonomy import LabelMatrix
from persuasion.formats import early_chats
from persuasion.formats.hashes import ensemble_hash
from persuasion.formats.result import Result, read_result
from persuasion.formats.run_files import RunFiles
from persuasion.hub import fetch_small, locate
from persuasion.scoring import by_corpus, outcomes, spans
from persuasion.scoring.intervals import measure
from persuasion.scoring.objective import HF1, OBJECTIVES
from persuasion.scoring.outcomes import VALIDATION, Outcome
from persuasion.scoring.output import Output

FIRST_TRANSLATOR = "gpt-4"  # the default at commit 176b831
TRAINED_ON_COPIES = "trained on copies of held-out texts"
SCORED_ON_CUT_TEXTS = "scored on cut texts"
SPECIAL_TOKENS = 5  # at most. Any other token stands for a byte or more


def upgraded(stored: RunFiles) -> Result:
    """A file that is missing is left for whoever needs it to find."""
    if (result := stored.record).counted_implied_labels:
        with suppress(UserError):
            result.metrics |= _of_judged_labels(stored)
            result.cross_fitted = result.constant = None
    if not result.is_early:
        return result
    if result.settings.model.windows is False:  # it was the default, and no choice
        result.settings.model.windows = None
    with suppress(UserError):
        if _was_tuned_on_itself(result):
            found = predicted(stored, VALIDATION)[1]
            outcome = Outcome(stored.examples(VALIDATION), stored.output(VALIDATION), found)
            result.metrics[VALIDATION] = measure(HF1, stored.taxonomy, outcome)[0]
        for split in (name for name, one in result.metrics.items() if spans.SPAN_F1 in one):
            _count_overlaps_once(stored, split)
    return result


def predicted(files: RunFiles, split: str) -> tuple[list[str], LabelMatrix]:
    ids, labels = RunFiles.predicted(files, split)
    if split != VALIDATION or not _was_tuned_on_itself(result := files.record):
        return ids, labels
    if result.method == "vote":
        rule = outcomes.vote_rule(len(result.members), given_votes(files), result.metric)
    else:
        rule = outcomes.rule_of(parts.shipped("threshold", result.axes["threshold"]), result.metric)
    scores, gold = files.scores(split).values, files.gold(split)[1]
    return ids, outcomes.cross_fitted_labels(rule, files.taxonomy, scores, gold)


def given_votes(files: RunFiles) -> int | None:
    """It was not stored whether a vote's number was given or chosen, but its hash tells."""
    result, usual = files.record, parts.shipped("threshold", "global")
    with suppress(UserError, OSError):
        members = [RunFiles(files.path.parent / name).record for name in result.members]
        if ensemble_hash(members, "vote", result.votes, usual) == result.hash:
            return result.votes
    return None


def fold_versions(results: Iterable[Result]) -> dict[str, str]:
    """A name that the folds of one corpus share, by each one's data hash.

    Commit 176b831 did not list a run's other folds. There they go by the data's settings, and the
    data has been edited when a fold comes again with other content.
    """
    versions: dict[str, str] = {}
    edits: dict[str, list[set[int]]] = {}
    for result in sorted(results, key=lambda one: one.finished_at):
        own = result.settings
        if own.fold is not None and not result.data.folds and result.data.hash not in versions:
            cut = digest([repr(own.data), own.limit, own.train_on, own.folds, list(result.splits)])
            if own.fold in (seen := edits.setdefault(cut, [set()]))[-1]:
                seen.append(set())
            seen[-1].add(own.fold)
            versions[result.data.hash] = digest([cut, len(seen)])
    return versions


def readings_of(result: Result) -> Iterator[Settings]:
    """The settings that may give its corpus as it had it. 0.1.0 kept copies of held-out texts."""
    yield (settings := result.settings)
    if result.is_early:
        yield replace(settings, data=replace(settings.data, keep_copies=True))


def standing_run(
    settings: Settings, identity: dict[str, Any], output_dir: Path
) -> tuple[Settings, dict[str, Any]] | None:
    """The settings and identity of a finished run that had an earlier default, and was right."""
    serverless = early_chats.without_servers(identity)
    candidates = [(settings, serverless)] if serverless != identity else []
    for former, its_identity in (*candidates, *_former_defaults(settings, serverless)):
        for path in output_dir.glob(f"*-{digest(its_identity)}/result.json"):
            with suppress(UserError):
                result = read_result(path)
                is_former = result.is_early or its_identity is serverless
                if is_former and early_chats.had_these_servers(result, identity):
                    return former, its_identity
    return None


def reads_long_texts_alike(result: Result, settings: Settings, corpus: Corpus) -> bool:
    """0.1.0 cut long texts by default. Without a tokenizer, we must be sure that it had none."""
    training, model, stored = result.identity["training"], settings.model, result.settings.model
    if not result.is_early or model.windows is not None:
        return model.windows == (bool(stored.windows) if result.is_early else stored.windows)
    if "model" not in training:
        return "embedder" not in training
    folder = fetch_small(locate(model.name, model.revision), ())
    positions = json.loads((folder / "config.json").read_bytes()).get("max_position_embeddings")
    most = min(model.max_length, positions or model.max_length) - SPECIAL_TOKENS
    splits = (corpus.all_train, *corpus.held_out.values())
    return all(len(text.encode()) <= most for split in splits for text in split.texts)


def flaw_of(result: Result, others: Iterable[Result]) -> str | None:
    """0.1.0 recorded no duplicates and no cut texts, but a later run on its data may show them."""
    for later in (one for one in others if not one.is_early) if result.is_early else ():
        same = [name for name, one in result.splits.items() if one.hash == _hash_of(later, name)]
        files = [replace(one.settings.data, keep_copies=False) for one in (result, later)]
        kept = result.data.train_examples > later.data.train_examples
        if same and files[0] == files[1] and kept and later.data.dropped_copies:
            return TRAINED_ON_COPIES
        models = [
            (one.settings.model.name, one.settings.model.max_length) for one in (result, later)
        ]
        cuts = result.settings.fine_tunes and not result.settings.model.windows
        if cuts and models[0] == models[1] and any(later.splits[name].in_windows for name in same):
            return SCORED_ON_CUT_TEXTS
    return None


def _hash_of(result: Result, split: str) -> str | None:
    return result.splits[split].hash if split in result.splits else None


def was_outranked(result: Result, kept: Sequence[Result]) -> bool:
    """Whether 0.1.0, which ranked by another score, freed its training's weights for one of those.

    Then they stay lost, since an upgrade trains nothing.
    """
    elsewhere = any(one.training_key == result.training_key for one in kept)
    return result.is_early and not elsewhere and any(one.is_early for one in kept)


def may_be_the_last_with_weights(result: Result) -> bool:
    """What 0.1.0 kept may not be the best today, and yet all the weights that its sweep has."""
    return result.is_early


def _former_defaults(
    settings: Settings, identity: dict[str, Any]
) -> Iterator[tuple[Settings, dict[str, Any]]]:
    if identity["training"].get("windows") == "in training" and "windows" not in identity:
        # It cut long training texts, but was scored on none.
        training = {key: one for key, one in identity["training"].items() if key != "windows"}
        settings = replace(settings, model=replace(settings.model, windows=False))
        yield settings, (identity := identity | {"training": training})
    usual = settings.translate.get("model") == parts.shipped("translate", "openai")["model"]
    if identity["translate"] and usual and "translate.model" not in settings.given:
        first = {"model": FIRST_TRANSLATOR}
        translator = {"translate": identity["translate"] | first}
        yield replace(settings, translate=settings.translate | first), identity | translator


def _was_tuned_on_itself(result: Result) -> bool:
    """The votes and means of commit 176b831, unless they were over folds."""
    first = result.method in ("vote", "mean") and "metric" not in result.model_fields_set
    return first and not all(re.search(r"-fold\d+-", name) for name in result.members)


def _of_judged_labels(stored: RunFiles) -> dict[str, dict[str, Any]]:
    """Score each split again. Looking at a run must not run a metric that its result names."""
    result, known = stored.record, TextCache("judged", 1)
    if found := known.get(name := f"{result.hash} {result.finished_at}"):
        return dict(found)
    found = {}
    for split, former in result.metrics.items():
        outcome = stored.outcome(split)
        own = measure(OBJECTIVES.get(result.objective, HF1), stored.taxonomy, outcome)[0]
        if "corpora" in former:
            own["corpora"] = by_corpus.as_records(stored.taxonomy, outcome)
        for group, scores in own.get("groups", {}).items():
            own["groups"][group] = former["groups"][group] | scores
        found[split] = former | own
    with suppress(OSError):
        known.put(name, found)
    return found


def _count_overlaps_once(stored: RunFiles, split: str) -> None:
    """Gold spans of one label that overlapped counted twice."""
    examples, given, found = (
        stored.examples(split),
        stored.spans(split),
        stored.record.metrics[split],
    )
    if abs(spans.span_f1(examples.spans or (), given) - found[spans.SPAN_F1]) > 1e-12:
        labels = stored.predicted(split)[1]
        outcome = Outcome(examples, Output(stored.scores(split).values), labels, given)
        right = measure(HF1, stored.taxonomy, outcome)[0]
        found |= {key: value for key, value in right.items() if key.startswith("span_")}
        for name, group in right.get("groups", {}).items():
            found["groups"][name][spans.SPAN_F1] = group[spans.SPAN_F1]
