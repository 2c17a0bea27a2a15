"""An analysis scores a file in one pass, and corrects the scores by a coded sample."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from persuasion.analysis import design, guesses, quality
from persuasion.analysis.coders import Coding
from persuasion.analysis.collection import Collection
from persuasion.analysis.estimating import CellTotals, Estimator, Sample
from persuasion.analysis.findings import Findings, LabelledSheet, Study
from persuasion.analysis.grouping import Grouping
from persuasion.analysis.labelled import Sheet
from persuasion.analysis.lineage import before_any_of, cross_fitted_predictions, seen_hashes
from persuasion.analysis.score_cache import ScoredTexts, score_chunks
from persuasion.base.console import pluralize, progress
from persuasion.base.errors import UserError
from persuasion.base.files import sha256_of
from persuasion.data.examples import Example
from persuasion.formats.sketch import hash_of_text
from persuasion.inference.model import NO_RECORD, Model, Options
from persuasion.runs.card import title_of_saved
from persuasion.scoring import shares
from persuasion.scoring.scores import Probabilities

EXAMPLES, LONGEST_EXAMPLE = 3, 1000
LABELS_SHOWN = 8


class _Flagged(NamedTuple):
    score: float
    text: str
    id: str
    row: int


class Analysis:
    """An analysis scores one file, and corrects the scores by the sample that was coded."""

    def __init__(
        self,
        model: Model,
        collection: Collection,
        coding: Coding,
        strata: Grouping | None,
        any_language: bool,
    ) -> None:
        self.model, self.taxonomy, self.any_language = model, model.taxonomy, any_language
        self.collection, self.coding, self.strata = collection, coding, strata
        self.rows = coding.rows
        groupings = [*collection.groupings, *filter(None, [strata])]
        self.cells = CellTotals(groupings, collection.size, len(self.taxonomy))
        self.warnings = [model.caveat] if model.caveat else []
        self.notes = collection.notes
        self.skipped = Counter[str]()
        self.surest: dict[str, list[_Flagged]] = defaultdict(list)  # by label

    def run(self, is_declared: bool, labels: Sequence[str]) -> Findings:
        collection, taxonomy = self.collection, self.taxonomy
        hashes, is_seen = self._find_seen_texts()
        fair_model = self._fair_model(hashes, is_seen)
        scores = self._score_file(self.model, for_shares=fair_model is self.model)
        sample = self._sample(fair_model, scores) if self.rows else None

        estimator = Estimator(taxonomy, self.cells, sample)
        overall = estimator.group({}, estimator.everything)
        title = title_of_saved(self.model.folder)
        findings = Findings(collection.name, title, collection.unit, taxonomy, overall, [])
        is_compared = np.isin(taxonomy.labels, labels or findings.leading)
        findings.breakdowns = estimator.breakdowns(collection.groupings, is_compared)
        shown = labels or findings.leading[:LABELS_SHOWN]
        if sample:
            self._check_design(sample, estimator, is_declared)
            self._add_quality(findings, sample, scores, hashes, is_seen[self.rows])
            self._add_coding(findings, shown, uses_model=bool(fair_model))
        self._add_examples(findings, shown)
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
        """Count what the model flags in a chunk, and keep each label's surest texts."""
        predicted = self.model.decision(chunk.scores)
        self.cells.add_labels(start, predicted, [not reason for reason in chunk.skipped])
        self.skipped.update(filter(None, chunk.skipped))
        for column, label in enumerate(self.taxonomy.labels):
            by_text = {}
            for row in np.flatnonzero(predicted[:, column]).tolist():
                example, score = chunk.examples[row], float(chunk.scores[row, column])
                if len(example.text) <= LONGEST_EXAMPLE:
                    by_text[example.text] = _Flagged(score, example.text, example.id, start + row)
            by_text |= {flagged.text: flagged for flagged in self.surest[label]}
            self.surest[label] = heapq.nlargest(EXAMPLES, by_text.values())

    def _sample(self, fair_model: Model | None, scores: Probabilities) -> Sample:
        """Return the sample with the fair model's probabilities, or with zeros if there is none."""
        probabilities = np.zeros_like(scores)
        if fair_model is self.model:
            probabilities = self.model.decision.probabilities(scores)
        elif fair_model:
            fair_scores = self._score_file(fair_model, for_shares=True)
            probabilities = fair_model.decision.probabilities(fair_scores)
        for sheet, places in zip(self.coding.sheets, self.coding.places, strict=True):
            guesses.refuse_echo(sheet, self.model, scores[places])
            self.notes += sheet.notes
        self.notes += filter(None, [self.coding.rule])
        return Sample(self.rows, self.coding.gold, probabilities, self.strata)

    def _check_design(self, sample: Sample, estimator: Estimator, is_declared: bool) -> None:
        """Note how the sample is weighted, and stop if it was picked by the model's scores."""
        if sample.strata:
            cause = "was drawn within" if is_declared else "lacks the file's proportions of"
            self.notes.append(
                f"The sample {cause} the groups of {sample.strata.name!r}, so each of them is "
                "weighted by its size."
            )
        reached = self.cells.totals(estimator.reached)
        if not is_declared and design.is_chosen_by_score(sample.scores, estimator.weights, reached):
            raise design.not_random(self.coding.name, "the model scores its rows unlike the others")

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
            self.taxonomy, self.coding.majority[is_fair], probabilities[is_fair], predicted[is_fair]
        )
        if (corrected := findings.whole.shares) and not sample.strata:
            alone = shares.alone(sample.gold, findings.whole.texts)
            widths = zip(corrected.high - corrected.low, alone.high - alone.low, strict=True)
            for record, (width, width_alone) in zip(findings.quality, widths, strict=True):
                record["narrower_by"] = float(1 - width / width_alone) if width_alone else None

    def _add_coding(self, findings: Findings, labels: Sequence[str], uses_model: bool) -> None:
        """Add the sheets, their coders' agreement, and some texts that those gave each label."""
        coding, in_sample = self.coding, set(self.rows)
        texts = {row: example for row, example in enumerate(self.collection) if row in in_sample}
        self.warnings += coding.warnings()
        findings.agreement = coding.agreement()
        findings.disagreements = coding.disagreements(texts)
        is_agreed = np.ma.filled(coding.gold, 0) == 1
        for label in labels:
            places = np.flatnonzero(is_agreed[:, self.taxonomy.index[label]])
            examples = (texts[self.rows[place]] for place in places)
            short = [example for example in examples if len(example.text) <= LONGEST_EXAMPLE]
            findings.coded_examples[label] = short[:EXAMPLES]
        sheets = list(map(_described, coding.sheets))
        strata = self.strata.name if self.strata else None
        findings.study = Study(sheets, coding.shared, coding.rule, strata, uses_model)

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


def _described(sheet: Sheet) -> LabelledSheet:
    path = Path(sheet.path).expanduser()
    digest = sha256_of(path) if path.is_file() else None
    return LabelledSheet(str(sheet.path), len(sheet.labelled), digest)
