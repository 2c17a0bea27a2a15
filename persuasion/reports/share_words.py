"""This module says in sentences what an analysis found, and by which method."""

from collections.abc import Iterator, Sequence

import persuasion
from persuasion.analysis.estimating import REST
from persuasion.analysis.findings import Findings, Record
from persuasion.reports.share_tables import compared, count_behind, percent, percent_range

MOST_NAMED = 3  # labels or differences, in one sentence
FEWEST_TO_JUDGE = 10  # labelled texts with a label, and without it
NEAR_CHANCE, GOOD = 0.6, 0.8  # as an AUC
FAR_OFF = 1.5  # times the sample's labels, or a part of them, that the model gives
TENTATIVE, RELIABLE = 0.667, 0.8  # as an alpha (Krippendorff, 2004)
REFERENCES = {
    "Angelopoulos": "Angelopoulos, A. N., Duchi, J. C. and Zrnic, T. (2023). PPI++: Efficient "
    "prediction-powered inference. arXiv:2311.01453.",
    "Korn": "Korn, E. L. and Graubard, B. I. (1998). Confidence intervals for proportions with "
    "small expected number of positive counts estimated from survey data. Survey Methodology, "
    "24(2), 193-201.",
    "Krippendorff": "Krippendorff, K. (2004). Content Analysis: An Introduction to Its Methodology "
    "(2nd ed.). Sage.",
    "Newcombe": "Newcombe, R. G. (1998). Interval estimation for the difference between "
    "independent proportions: Comparison of eleven methods. Statistics in Medicine, 17(8), "
    "873-890.",
}


def summary(findings: Findings) -> list[str]:
    """Return the main shares, the clear differences, and the verdicts on coders and model."""
    parts = (_shares, _differences, _agreement, _trust) if findings.study else (_flags,)
    return [paragraph for part in parts if (paragraph := " ".join(part(findings)))]


def what_was_analysed(findings: Findings) -> str:
    whole, labelled = findings.whole, ""
    if study := findings.study:
        who = f"{len(study.sheets)} coders" if len(study.sheets) > 1 else "You"
        labelled = f" {who} labelled {int(whole.labelled.max()):,} of them."
    texts = f"{whole.texts:,} {findings.unit}s"
    return f"{findings.file} has {texts}.{labelled} The model is {findings.model}."


def method(findings: Findings) -> tuple[str, list[str]]:
    """Return a paragraph of method with the study's own numbers, and the works that it cites."""
    paragraph = " ".join([*_sampling(findings), *_estimation(findings)])
    return paragraph, [entry for author, entry in REFERENCES.items() if f"({author}" in paragraph]


def _studied(findings: Findings) -> list[str]:
    """Return the labels under study, the most frequent first."""
    chosen = [label for label in findings.chosen if label in findings.judged]
    return sorted(chosen or findings.leading, key=lambda label: -_value(findings, label))


def _value(findings: Findings, label: str) -> float:
    whole = findings.whole
    return float(
        (whole.shares.value if whole.shares else whole.flagged)[findings.taxonomy.index[label]]
    )


def _listed(phrases: Sequence[str], most: int = 2 * MOST_NAMED) -> str:
    phrases = [*phrases[:most], f"{len(phrases) - most} more"] if len(phrases) > most else phrases
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def _flags(findings: Findings) -> Iterator[str]:
    labels = [label for label in _studied(findings) if _value(findings, label)][:MOST_NAMED]
    phrases = [f"{label} in {percent(_value(findings, label))}%" for label in labels]
    flagged = _listed(phrases) if phrases else "none of the labels in any"
    texts = f"{findings.whole.read:,} {findings.unit}s"
    yield f"The model flagged {flagged} of the {texts} that it read."
    yield "Nobody has checked it on these texts, so it is not known how far it can be trusted."


def _shares(findings: Findings) -> Iterator[str]:
    whole, labels, phrases = findings.whole, _studied(findings), list[str]()
    assert whole.shares
    for label in labels[:MOST_NAMED]:
        value, *ends = (values[findings.taxonomy.index[label]] for values in whole.shares)
        interval = "" if phrases else "95% interval "
        phrases.append(f"{percent(value)}% have {label} ({interval}{percent_range(ends)})")
    yield f"Of the {whole.texts:,} {findings.unit}s, an estimated {_listed(phrases)}."
    if len(labels) > MOST_NAMED:
        yield "No other label is more frequent."


def _differences(findings: Findings) -> Iterator[str]:
    for breakdown in findings.breakdowns:
        if not (records := compared(findings, breakdown)):
            continue
        if not (clear := [record for record in records if record["clear"]]):
            yield f"The sample shows no clear difference by {breakdown.by.name}."
        yield from map(_difference, clear[:MOST_NAMED])
        if further := clear[MOST_NAMED:]:
            yield f"The report has {len(further):,} more by {breakdown.by.name}."
    if any(breakdown.differences for breakdown in findings.breakdowns):
        yield f"That holds for these {findings.unit}s, and says nothing of other texts."


def _difference(record: Record) -> str:
    first, second = (
        f"{', '.join(record[side].values()).replace(REST, 'the rest')} "
        f"({percent(record[f'{prefix}share'])}%; {count_behind(record, prefix)} in the sample)"
        for side, prefix in (("group", ""), ("other", "other_"))
    )
    by, how = " and ".join(record["group"]), "more" if record["difference"] > 0 else "less"
    return f"By {by}, {record['label']} is clearly {how} frequent in {first} than in {second}."


def _alphas(findings: Findings) -> dict[str, float]:
    alphas = {record["label"]: record["alpha"] for record in findings.agreement}
    return {label: alphas[label] for label in _studied(findings) if alphas.get(label) is not None}


def _agreement(findings: Findings) -> Iterator[str]:
    verdicts: dict[str, list[str]] = {"reliably": [], "only tentatively": [], "poorly": []}
    intervals = {record["label"]: record["interval"] for record in findings.agreement}
    for label, alpha in _alphas(findings).items():
        low = intervals[label][0]
        doubt = f", though it may be as low as {low:.2f}" * (low < TENTATIVE <= alpha)
        verdict = list(verdicts)[(alpha < RELIABLE) + (alpha < TENTATIVE)]
        verdicts[verdict].append(f"{label} ({alpha:.2f}{doubt})")
    if phrases := [f"{how} on {_listed(labels)}" for how, labels in verdicts.items() if labels]:
        yield f"By Krippendorff's alpha, the coders agree {'; '.join(phrases)}."
    if verdicts["poorly"]:
        yield "Where they agree poorly, other coders might find quite another share."


def _judgeable(findings: Findings) -> list[Record]:
    by_label = {record["label"]: record for record in findings.quality}
    records = (by_label[label] for label in _studied(findings))
    return [
        record
        for record in records
        if min(record["gold"], record["labelled"] - record["gold"]) >= FEWEST_TO_JUDGE
    ]


def _trust(findings: Findings) -> Iterator[str]:
    verdicts: dict[str, list[str]] = {"good": [], "only fair": [], "near chance": []}
    for record in (records := _judgeable(findings)):
        verdict = list(verdicts)[(record["auc"] < GOOD) + (record["auc"] < NEAR_CHANCE)]
        verdicts[verdict].append(f"{record['label']} ({record['auc']:.2f})")
    if not records:
        yield "The sample has too few texts of any label to tell whether the model can be trusted."
    else:
        phrases = [f"{how} for {_listed(labels)}" for how, labels in verdicts.items() if labels]
        yield f"On these texts, the model's ranking (AUC) is {'; '.join(phrases)}."
        flagged, gold = (sum(record[key] for record in records) for key in ("flagged", "gold"))
        right = sum(record["recall"] * record["gold"] for record in records)
        found = f"it found {right / gold:.0%} of the sample's"
        yield f"Of these labels, {found}" + (
            f", and {right / flagged:.0%} of those that it gave were right." if flagged else "."
        )
        if not gold / FAR_OFF <= flagged <= gold * FAR_OFF:
            yield f"It gives far too {'many' if flagged > gold else 'few'}, so do not count them."
    if verdicts["near chance"]:
        yield "Where it is near chance, do not use its labels of single texts, or its counts."
    yield "The shares hold however poor the model is, since the sample corrects it."


def _sampling(findings: Findings) -> Iterator[str]:
    study, units, whole = findings.study, f"{findings.unit}s", findings.whole
    assert study
    coders = f"{len(study.sheets)} coders" if len(study.sheets) > 1 else "one coder"
    yield (
        f"Of {whole.texts:,} {units}, a random sample of {int(whole.labelled.max()):,} was "
        f"labelled by {coders}."
    )
    if alphas := _alphas(findings).values():
        ends = dict.fromkeys(f"{alpha:.2f}" for alpha in (min(alphas), max(alphas)))
        yield (
            f"On the {study.shared:,} {units} that they shared, Krippendorff's alpha was "
            f"{' to '.join(ends)} (Krippendorff, 2004)."
        )
    if study.rule:
        yield study.rule
    if study.strata:
        yield f"The sample was weighted by the sizes of the groups of {study.strata}."


def _estimation(findings: Findings) -> Iterator[str]:
    assert findings.study
    units, tool = f"{findings.unit}s", f"persuasion {persuasion.__version__}"
    if findings.study.uses_model:
        yield (
            f"The classifier {findings.model} scored {findings.whole.read:,} {units}. Each share "
            f"is the sample's, moved by how far the scores of all {units} differ from those of the "
            f"sample, which is prediction-powered inference (Angelopoulos et al., 2023), in {tool}."
        )
    else:
        yield f"Each share is that of the sample, as computed by {tool}."
    yield (
        "The 95% intervals are binomial ones on the effective sample size (Korn and Graubard, "
        f"1998). They cover the share among these {units}, as the coders would label them, and "
        "neither the coders' mistakes nor any other texts."
    )
    if count := sum(len(compared(findings, breakdown)) for breakdown in findings.breakdowns):
        yield (
            "The interval of a difference joins those of its two shares (Newcombe, 1998), at a "
            f"level of 5% for all {count:,} comparisons together (Bonferroni)."
        )
