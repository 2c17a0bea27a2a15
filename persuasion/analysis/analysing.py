"""This module runs an analysis: it reads a file, scores it, and corrects that by a sample."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from persuasion.analysis import design, guesses, provenance, quality
from persuasion.analysis.collection import Collection, read_collection
from persuasion.analysis.estimating import CellTotals, Estimator, Sample
from persuasion.analysis.findings import Findings
from persuasion.analysis.grouping import Grouping
from persuasion.analysis.labelled import RowFinder, Sheet
from persuasion.analysis.lineage import before_any_of, cross_fitted_predictions, seen_hashes
from persuasion.analysis.score_cache import ScoredTexts, score_chunks
from persuasion.base.console import pluralize, progress
from persuasion.base.errors import UserError
from persuasion.catalog.load_model import load
from persuasion.config.file_layout import FileLayout
from persuasion.data.examples import Example
from persuasion.formats.sketch import hash_of_text
from persuasion.inference.model import NO_RECORD, Model, Options
from persuasion.runs.card import title_of_saved
from persuasion.scoring import shares
from persuasion.scoring.scores import Probabilities

EXAMPLES, LONGEST_EXAMPLE = 3, 1000
LABELS_SHOWN = 8
WHOLE_FILE = "none"
DRAW_AGAIN = "Give the file that it was drawn from, or draw a new one with `persuasion sample`."


def estimate_shares(
    model: Model | Path | str,
    file: Path | str,
    by: Sequence[str] = (),
    labelled: Path | str | None = None,
    layout: FileLayout | None = None,
    dates: str | None = None,
    any_language: bool = False,
    labels: Sequence[str] = (),
    sampled_by: str | None = None,
    by_hand: bool = False,
) -> Findings:
    """Estimate each label's share of a file's texts, overall and by group.

    This is `persuasion analyse` as a function. The model scores every text, and a labelled random
    sample corrects its mistakes. Without such a sample, there is only what the model flagged.

    Args:
        model: A loaded model, or any name or path that `load` takes.
        file: The texts: a data file, a document, or a folder of documents.
        by: The columns to group by, each for a breakdown of its own. `"date:month"` groups a
            column of dates by `year`, `quarter`, `month`, `week` or `day`, and `"party,region"`
            crosses two columns.
        labelled: The sheet of a random sample of that file, as `draw_sample` wrote it, with the
            labels filled in.
        layout: How to read the file and the sheet's labels, where the defaults do not fit.
        dates: How to read dates that could mean several days: `"dmy"`, `"mdy"` or `"ymd"`, a
            language's code, or one of each with a comma between.
        any_language: Whether to score texts in a language that the model does not read. By
            default it skips them.
        labels: The labels to compare between groups, and to find examples of. By default all
            leaves are compared, and the eight most frequent get examples.
        sampled_by: For a sample that you drew yourself, the column within whose groups you drew
            it, or `"none"` if you drew from the whole file. By default the sample itself must
            show how it was drawn.
        by_hand: Whether to accept labels that look like a model's, because a person gave them.

    Returns:
        The shares with their 95% intervals, the differences between groups, and the model's
        quality on the sample. `write_findings` makes a report of them.

    Raises:
        UserError: If a file cannot be read, or the sheet is no random sample of the file, or has
            a model's guesses as its labels.

    Examples:
        >>> import pandas as pd
        >>> import persuasion
        >>> settings = persuasion.compose("data=demo", "system=tfidf", "tracking=false")
        >>> model = persuasion.load(persuasion.run(settings).path)
        >>> posts = pd.DataFrame({"text": [f"Post {n} is about the weather" for n in range(200)]})
        >>> posts.to_csv("posts.csv", index=False)
        >>> _ = persuasion.draw_sample("posts.csv", 40, "sheet.csv")
        >>> sheet = pd.read_csv("sheet.csv")
        >>> sheet["labels"] = ["Smears", "none", "none", "none"] * 10  # a person's work
        >>> sheet.to_csv("sheet.csv", index=False)
        >>> findings = persuasion.estimate_shares(model, "posts.csv", labelled="sheet.csv")
        >>> smears = findings.to_frame().set_index("label").loc["Smears"]
        >>> print(f"{smears.share:.2f}, from {smears.low:.1f} to {smears.high:.1f}")
        0.25, from 0.1 to 0.4
    """
    model = model if isinstance(model, Model) else load(model)
    by, layout = [by] if isinstance(by, str) else by, layout or FileLayout()
    if sampled_by and not labelled:
        raise UserError("--sampled-by tells how a sample was drawn. Give it with --labelled.")
    sheet = guesses.read_persons_sheet(labelled, model, layout, by_hand) if labelled else None
    finder = RowFinder(list(sheet.labelled), sheet.rows) if sheet else None
    declared = [sampled_by] if sampled_by and sampled_by != WHOLE_FILE else []
    with read_collection(file, layout, [*by, *declared], dates, finder) as collection:
        rows = finder.rows(labelled, collection.name) if finder else []
        strata = collection.groupings.pop() if declared else None
        if sheet and len(rows) == collection.size:
            guesses.refuse_census(sheet)
        elif sheet:
            _check_provenance(sheet, collection, bool(sampled_by))
            strata = strata if sampled_by else _infer_strata(sheet, collection, rows)
        analysis = _Analysis(model, collection, rows, strata, any_language)
        findings = analysis.run(sheet, bool(sampled_by), labels)
    findings.inputs = [Path(path) for path in (file, labelled) if path]
    return findings


def _check_provenance(sheet: Sheet, collection: Collection, is_declared: bool) -> None:
    """Stop if the sheet's own stamps say that it was not drawn from this file."""
    if fault := provenance.fault_of(sheet.rows, collection.origin, may_be_a_part=is_declared):
        is_a_part = not provenance.fault_of(sheet.rows, collection.origin, may_be_a_part=True)
        raise UserError(
            f"{sheet.path} is no random sample of this file: {fault}. {DRAW_AGAIN}"
            + f" If you have only removed rows, add --sampled-by {WHOLE_FILE}." * is_a_part
        )


def _infer_strata(sheet: Sheet, collection: Collection, rows: Sequence[int]) -> Grouping | None:
    """Return the strata that a sample shows, or stop if it does not stand for the file."""
    strata = design.out_of_proportion(collection, rows)
    if not strata and (fault := design.missed_part(collection.size, rows)):
        raise _not_random(sheet, fault)
    return strata


class _Flagged(NamedTuple):
    score: float
    text: str
    id: str
    row: int


class _Analysis:
    """An analysis scores one file, and corrects the scores by the sample at its `rows`."""

    def __init__(
        self,
        model: Model,
        collection: Collection,
        rows: list[int],
        strata: Grouping | None,
        any_language: bool,
    ) -> None:
        self.model, self.taxonomy, self.any_language = model, model.taxonomy, any_language
        self.collection, self.rows, self.strata = collection, rows, strata
        groupings = [*collection.groupings, *filter(None, [strata])]
        self.cells = CellTotals(groupings, collection.size, len(self.taxonomy))
        self.warnings = [model.caveat] if model.caveat else []
        self.notes = collection.notes
        self.skipped = Counter[str]()
        self.surest: dict[str, list[_Flagged]] = defaultdict(list)  # by leaf

    def run(self, sheet: Sheet | None, is_declared: bool, labels: Sequence[str]) -> Findings:
        collection, taxonomy = self.collection, self.taxonomy
        hashes, is_seen = self._find_seen_texts()
        fair_model = self._fair_model(hashes, is_seen)
        scores = self._score_file(self.model, for_shares=fair_model is self.model)
        sample = self._sample(sheet, fair_model, scores) if sheet else None

        estimator = Estimator(self.cells, sample)
        overall = estimator.group({}, estimator.everything)
        is_compared = np.isin(taxonomy.labels, labels or taxonomy.leaves)
        breakdowns = estimator.breakdowns(collection.groupings, is_compared)
        title = title_of_saved(self.model.folder)
        findings = Findings(collection.name, title, collection.unit, taxonomy, overall, breakdowns)
        if sheet and sample:
            self._check_design(sheet, sample, estimator, is_declared)
            self._add_quality(findings, sample, scores, hashes, is_seen[self.rows])
        self._add_examples(findings, labels or findings.leading[:LABELS_SHOWN])
        self._note_skipped(has_shares=bool(sample))
        findings.chosen, findings.warnings, findings.notes = labels, self.warnings, self.notes
        return findings

    def _find_seen_texts(self) -> tuple[list[int], np.ndarray]:
        """Return the hashes of the sample's texts, and which of the file's the model has seen."""
        is_seen, hashes = np.zeros(self.collection.size, bool), dict.fromkeys(self.rows, 0)
        familiar = seen_hashes(self.model)
        for row, example in enumerate(self.collection if self.rows else ()):
            text_hash = hash_of_text(example.text)
            is_seen[row] = text_hash in familiar
            if row in hashes:
                hashes[row] = text_hash
        return list(hashes.values()), is_seen

    def _fair_model(self, hashes: list[int], is_seen: np.ndarray) -> Model | None:
        """Return a model that is no better on the sample than on the other texts, if any is."""
        if not self.rows:
            return None
        model = before_any_of(self.model, hashes)
        if model is not self.model:
            familiar = seen_hashes(model)
            if familiar.isdisjoint(hashes):
                self.notes.append(
                    "The model was adapted on texts of this sample, so the shares rest on it as it "
                    "was before, and its figures on those texts are cross-fitted."
                )
                return model
            is_seen = np.array([hash_of_text(row.text) in familiar for row in self.collection])
        has_seen_more = is_seen[self.rows].mean() > is_seen.mean() + 0.02
        if has_seen_more and design.chance_of(is_seen.astype(int), self.rows) < design.ASKED:
            self.notes.append(
                "The model has learnt from texts of this sample, which would flatter it. So the "
                "shares rest on the sample alone."
            )
            return None
        return model

    def _score_file(self, model: Model, for_shares: bool) -> Probabilities:
        """Fill the cells in one pass over the file, and return the sample's scores."""
        rows, start = np.array(self.rows, int), 0
        sample_scores = np.zeros((len(rows), len(self.taxonomy)), np.float32)
        with progress("labelling", self.collection.size, self.collection.unit) as bar:
            for chunk in score_chunks(model, self.collection, self.any_language):
                if model is self.model:
                    self._count_flagged(chunk, start)
                if for_shares:
                    self.cells.add_scores(start, model.decision.probabilities(chunk.scores))
                in_chunk = (rows >= start) & (rows < start + len(chunk.scores))
                sample_scores[in_chunk] = chunk.scores[rows[in_chunk] - start]
                start += len(chunk.scores)
                bar.update(len(chunk.scores))
        return sample_scores

    def _count_flagged(self, chunk: ScoredTexts, start: int) -> None:
        """Count what the model flags in a chunk, and keep each leaf's surest texts."""
        predicted = self.model.decision(chunk.scores)
        self.cells.add_labels(start, predicted, [not reason for reason in chunk.skipped])
        self.skipped.update(filter(None, chunk.skipped))
        for leaf in self.taxonomy.leaves:
            column, by_text = self.taxonomy.index[leaf], {}
            for row in np.flatnonzero(predicted[:, column]).tolist():
                example, score = chunk.examples[row], float(chunk.scores[row, column])
                if len(example.text) <= LONGEST_EXAMPLE:
                    by_text[example.text] = _Flagged(score, example.text, example.id, start + row)
            by_text |= {flagged.text: flagged for flagged in self.surest[leaf]}
            self.surest[leaf] = heapq.nlargest(EXAMPLES, by_text.values())

    def _sample(self, sheet: Sheet, fair_model: Model | None, scores: Probabilities) -> Sample:
        """Return the sample with the fair model's probabilities, or with zeros if there is none."""
        probabilities = np.zeros_like(scores)
        if fair_model is self.model:
            probabilities = self.model.decision.probabilities(scores)
        elif fair_model:
            fair_scores = self._score_file(fair_model, for_shares=True)
            probabilities = fair_model.decision.probabilities(fair_scores)
        guesses.refuse_echo(sheet, self.model, scores)
        self.notes += sheet.notes
        gold = sheet.labelled.gold_matrix(self.taxonomy)
        return Sample(self.rows, gold, probabilities, self.strata)

    def _check_design(
        self, sheet: Sheet, sample: Sample, estimator: Estimator, is_declared: bool
    ) -> None:
        """Note how the sample is weighted, and stop if it was picked by the model's scores."""
        if sample.strata:
            cause = "was drawn within" if is_declared else "lacks the file's proportions of"
            self.notes.append(
                f"The sample {cause} the groups of {sample.strata.name!r}, so each of them is "
                "weighted by its size."
            )
        reached = self.cells.totals(estimator.reached)
        if not is_declared and design.is_chosen_by_score(sample.scores, estimator.weights, reached):
            raise _not_random(sheet, "the model scores its rows unlike the others")

    def _add_quality(
        self,
        findings: Findings,
        sample: Sample,
        scores: Probabilities,
        hashes: list[int],
        is_seen: np.ndarray,
    ) -> None:
        """Judge the model on the sample. Texts that it has seen count only if cross-fitted."""
        decision, is_fair = self.model.decision, ~is_seen
        probabilities, predicted = decision.probabilities(scores).copy(), decision(scores)
        if stored := cross_fitted_predictions(self.model):
            places = {text_hash: place for place, text_hash in enumerate(stored.texts.tolist())}
            for row, place in enumerate(map(places.get, hashes)):
                if place is not None:
                    probabilities[row] = stored.probabilities[place]
                    predicted[row], is_fair[row] = stored.labels[place], True
        if self.model.seen is None:
            self.warnings.append(NO_RECORD)
        if left_out := int((~is_fair).sum()):
            texts = pluralize(left_out, "labelled text")
            self.notes.append(f"The model's figures leave out {texts} that it has learnt from.")
        findings.quality = quality.by_label(
            self.taxonomy, sample.gold[is_fair], probabilities[is_fair], predicted[is_fair]
        )
        if (corrected := findings.whole.shares) and not sample.strata:
            alone = shares.alone(sample.gold, findings.whole.texts)
            widths = zip(corrected.high - corrected.low, alone.high - alone.low, strict=True)
            for record, (width, width_alone) in zip(findings.quality, widths, strict=True):
                record["narrower_by"] = float(1 - width / width_alone) if width_alone else None

    def _add_examples(self, findings: Findings, labels: Sequence[str]) -> None:
        rows = {flagged.row for label in labels for flagged in self.surest[label]}
        images = {row: example.image for row, example in enumerate(self.collection) if row in rows}
        options = Options(spans=True, any_language=self.any_language)
        for label in labels:
            surest = self.surest[label]
            examples = [Example(name, text, image=images[row]) for _, text, name, row in surest]
            predictions = self.model.label(examples, options)
            findings.examples[label] = list(zip(examples, predictions, strict=True))

    def _note_skipped(self, has_shares: bool) -> None:
        for reason, number in self.skipped.items():
            effect = "They count in the shares, and not" if has_shares else "They do not count"
            remark = f"The model skipped {pluralize(number, self.collection.unit)}: {reason}."
            self.notes.append(f"{remark} {effect} in what it flagged.")
            if self.skipped.total() == self.collection.size:
                raise UserError(f"{remark} To label them all the same, add --any-language.")


def _not_random(sheet: Sheet, fault: str) -> UserError:
    return UserError(
        f"{sheet.path} is no random sample of this file: {fault}. {DRAW_AGAIN} If the file is "
        "unchanged and you drew at random, add --sampled-by with the column in whose groups you "
        f"drew, or with {WHOLE_FILE}."
    )
