"""Correcting, as they are read, the results that 0.1.0 stored. Its files stay as they are."""

import copy
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from persuasion import parts
from persuasion.cache import TextCache
from persuasion.errors import UserError
from persuasion.hashing import ensemble_hash
from persuasion.runs import ranking
from persuasion.runs.ranking import SPLIT
from persuasion.runs.result import FIRST_VERSION, Result
from persuasion.scoring import cross_fitting, spans
from persuasion.scoring.intervals import interval, span_metrics
from persuasion.scoring.metrics import all_metrics, by_group
from persuasion.scoring.objective import HF1
from persuasion.taxonomy import LabelMatrix

if TYPE_CHECKING:
    from persuasion.runs.folder import Run


def is_early(result: Mapping[str, Any]) -> bool:
    return result["versions"].get("persuasion") == FIRST_VERSION


def corrected(stored: "Run") -> Result:
    """A file that is missing is left for whoever needs it to find."""
    result = stored.result
    if not is_early(result) or not (was_tuned_on_itself(result) or "span_threshold" in result):
        return result
    result = copy.deepcopy(result)
    with suppress(UserError):
        if was_tuned_on_itself(result):
            gold, labels = stored.gold(SPLIT)[1], validation_labels(stored)
            ends = list(interval(HF1, stored.taxonomy, gold, labels)[1:])
            result["metrics"][SPLIT] |= all_metrics(stored.taxonomy, gold, labels)
            result["metrics"][SPLIT]["hF1_interval"] = ends
        for split, found in result["metrics"].items():
            if spans.SPAN_F1 in found:  # gold spans that overlapped counted twice
                tally = spans.tally(stored.gold_spans(split), stored.spans(split))
                if abs(spans.f1_of(tally.sum(axis=0)) - found[spans.SPAN_F1]) > 1e-12:
                    found |= span_metrics(tally)
                    for name, rows in by_group(stored.groups(split) or ()).items():
                        own = spans.f1_of(tally[rows].sum(axis=0))
                        found["groups"][name][spans.SPAN_F1] = float(own)
    return result


def was_tuned_on_itself(result: Result) -> bool:
    """The votes and means of commit 176b831, unless they were over folds."""
    first = result["kind"] == "ensemble" and "metric" not in result and result["method"] != "stack"
    return first and not all(re.search(r"-fold\d+-", name) for name in result["members"])


def validation_labels(run: "Run") -> LabelMatrix:
    scores = run.scores(SPLIT).values
    if run.result["method"] == "vote":
        return ranking.vote_labels(run, scores, _asked_votes(run))
    threshold = parts.shipped("threshold", run.result["axes"]["threshold"])
    rule = cross_fitting.rule_of(threshold, run.metric_config)
    return cross_fitting.labels_by(rule, run.taxonomy, scores, run.gold(SPLIT)[1])


def standing(run: "Run") -> dict[str, float]:
    """Empty if a file is missing, or the user's own rule or metric cannot be imported."""
    known, name = TextCache("rankings", 1), f"{run.hash} {run.result['finished_at']}"
    if (found := known.get(name)) is None:
        names = run.result.get("refit", {}).get("folds") or run.result.get("members", ())
        near = [type(run)(run.path.parent / one) for one in names]
        try:
            whole = all(one.readable for one in near)
            found = ranking.standing(run, near if whole else [], _asked_votes(run))
        except (UserError, LookupError, ValueError):
            return {}
        with suppress(OSError):
            known.put(name, found)
    return dict(found)


def _asked_votes(run: "Run") -> int | None:
    """It was not stored whether they were given or chosen, but its hash tells."""
    if not (votes := run.result.get("votes")):
        return None
    members = [type(run)(run.path.parent / name) for name in run.result["members"]]
    usual = parts.shipped("threshold", "global")
    results = [one.result for one in members if one.readable]
    return votes if ensemble_hash(results, "vote", votes, usual) == run.hash else None
