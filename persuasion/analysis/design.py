"""This module infers how a sample was drawn: the strata that weight it, or why it is not random."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln, logsumexp
from scipy.stats import binom, hypergeom

from persuasion.analysis.collection import Collection
from persuasion.analysis.grouping import Codes, Grouping
from persuasion.base.errors import UserError
from persuasion.scoring.scores import Floats, Probabilities
from persuasion.scoring.shares import Totals

# How seldom a random sample is taken for another kind: by a column of `--by`, and by anything else
ASKED, UNASKED = 0.01, 0.001
PARTS_OF_A_FILE = 5
FARTHEST = 5  # standard errors, by which a sample's scores may differ from the file's
CONCENTRATIONS = (1, 4, 16)  # for each group, of the laws by which a quota may miss its share
WHOLE_FILE = "none"
DRAW_AGAIN = "Give the file that it was drawn from, or draw a new one with `persuasion sample`."


def not_random(sample: str, fault: str) -> UserError:
    return UserError(
        f"{sample} is no random sample of this file: {fault}. {DRAW_AGAIN} If the file is "
        "unchanged and you drew at random, add --sampled-by with the column in whose groups you "
        f"drew, or with {WHOLE_FILE}."
    )


def out_of_proportion(collection: Collection, sample: Sequence[int]) -> Grouping | None:
    """Return the column whose groups the sample misses most, crossed with any that remain off."""
    requested = {name for grouping in collection.groupings for name in grouping.columns}
    unrequested = max(1, sum(column.name not in requested for column in collection.columns))

    strata: Grouping | None = None

    def surprise(column: Grouping) -> float:
        allowed = ASKED if requested.issuperset(column.columns) else UNASKED / unrequested
        if strata:
            return _chance_within(strata.codes, column.codes, sample) / allowed
        chances = chance_of(column.codes, sample), _chance_against_quotas(column.codes, sample)
        return 2 * min(chances) / allowed

    crossings = (grouping for grouping in collection.groupings if len(grouping.columns) > 1)
    columns = [*collection.columns, *crossings]
    while columns and surprise(worst := min(columns, key=surprise)) < 1:
        strata = Grouping.crossed([strata, worst]) if strata else worst
    return strata


def missed_part(texts: int, sample: Sequence[int]) -> str | None:
    """Say what a random sample would hardly miss, such as rows that were added to the file."""
    places = np.sort([-1, *sample, texts])
    longest = int((gaps := np.diff(places) - 1).argmax())
    if len(gaps) * (1 - gaps[longest] / texts) ** len(sample) < UNASKED:
        start, end = places[longest] + 2, places[longest + 1]
        return f"none of its rows is among the file's texts {start:,} to {end:,}"
    if chance_of(np.arange(texts) * PARTS_OF_A_FILE // texts, sample) < UNASKED:
        return "its rows come mostly from one part of the file"
    return None


def is_chosen_by_score(scores: Probabilities, weights: Floats, totals: Totals) -> bool:
    """Return whether the sample scores unlike the file, as the texts that `review` names do.

    Scores of rare labels are too skewed to tell.
    """
    texts = np.maximum(totals.texts, 1)
    mean, parts = totals.sums / texts, weights / np.maximum(weights.sum(axis=0), 1)
    one_row = (parts**2).sum(axis=0)  # its part, if all had the same
    error = np.sqrt(np.maximum(totals.squares / texts - mean**2, 0) * one_row)
    return bool((abs((parts * scores).sum(axis=0) - mean) > FARTHEST * error + 2 * one_row).any())


def chance_of(codes: Codes, sample: Sequence[int]) -> float:
    """Return the chance that a random sample has some group's count as far off as this one has."""
    sizes = np.bincount(codes)
    drawn, law = np.bincount(codes[sample], minlength=len(sizes)), (len(codes), sizes, len(sample))
    tails = np.minimum(hypergeom.cdf(drawn, *law), hypergeom.sf(drawn - 1, *law))
    return float(tails.min() * (2 if len(sizes) == 2 else 2 * len(sizes)))


def _chance_within(strata: Codes, codes: Codes, sample: Sequence[int]) -> float:
    """Bound what `chance_of` gives, for a sample that is random within each stratum."""
    rates = np.bincount(strata[sample], minlength=strata.max() + 1) / np.bincount(strata)
    expected = np.bincount(codes, rates[strata]) / len(sample)
    drawn = np.bincount(codes[sample], minlength=len(expected))
    law = len(sample), expected.clip(0, 1)
    tails = np.minimum(binom.cdf(drawn, *law), binom.sf(drawn - 1, *law))
    return float(tails.min() * 2 * len(drawn))


def _chance_against_quotas(codes: Codes, sample: Sequence[int]) -> float:
    """Bound the chance of counts that are all a little off, by how much likelier quotas make them.

    The quotas are equal for all groups, or scatter about their shares.
    """
    sizes = np.bincount(codes)
    drawn, shares = np.bincount(codes[sample], minlength=len(sizes)), sizes / len(codes)
    if abs(drawn - len(sample) * shares).max() <= 1:
        return 1.0
    # The log likelihoods of the texts' groups, in their order, under each kind of quota
    likelihoods = [-len(sample) * np.log(len(sizes))]
    for prior in (strength * len(sizes) * shares for strength in CONCENTRATIONS):
        scatter = (gammaln(prior + drawn) - gammaln(prior)).sum()
        likelihoods.append(scatter + gammaln(prior.sum()) - gammaln(prior.sum() + len(sample)))
    if drawn.max() > 1 and (drawn == np.minimum(drawn.max(), sizes)).all():  # "five of each"
        likelihoods.append(gammaln(drawn + 1).sum() - gammaln(len(sample) + 1))
    odds = logsumexp(likelihoods) - np.log(len(CONCENTRATIONS) + 2) - (drawn * np.log(shares)).sum()
    return float(np.exp(-max(odds, 0)))
