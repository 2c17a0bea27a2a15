"""An analysis from start to end: read the file, score it, and correct the scores by the sample."""

import heapq
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from persuasion.analysis import design, guesses, labelled, provenance, quality
from persuasion.analysis.collection import Collection, read_collection
from persuasion.analysis.estimating import Cells, Estimator, Sample
from persuasion.analysis.findings import Findings
from persuasion.analysis.grouping import Grouping
from persuasion.analysis.lineage import before_any_of, cross_fitted, known_to
from persuasion.analysis.score_cache import Scored, scored
from persuasion.base.console import counted, progress
from persuasion.base.errors import UserError
from persuasion.config.settings import FileLayout
from persuasion.data.examples import Example
from persuasion.formats.sketch import hash_of_text
from persuasion.inference.model import NO_RECORD, Model, Options
from persuasion.runs.card import title_of_saved
from persuasion.scoring import shares
from persuasion.scoring.scores import Probabilities
from persuasion.sweeps.lookup import load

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
    """Each label's share of a file's texts, overall and by group, as `persuasion analyse` has it.

    Without the `labelled` sheet of a random sample, there is only what the model flagged.
    `labels` are those to compare and to find examples of. `sampled_by` names the column in whose
    groups the sample was drawn, or is "none" if it was drawn from the whole file. `by_hand`
    says that a person gave labels which look like a model's.
    """
    opened = model if isinstance(model, Model) else load(model)
    by, layout = [by] if isinstance(by, str) else by, layout or FileLayout()
    return _Analysis(opened, any_language, sampled_by, by_hand).run(
        file, by, labelled, layout, dates, labels
    )


class _Analysis:
    def __init__(
        self, model: Model, any_language: bool, sampled_by: str | None, by_hand: bool
    ) -> None:
        self.model, self.any_language, self.taxonomy = model, any_language, model.taxonomy
        self.sampled_by, self.by_hand = sampled_by, by_hand
        self.warnings = [model.caveat] if model.caveat else []
        self.notes: list[str] = []
        self.skipped = Counter[str]()
        self.best: dict[str, list[tuple[float, str, str, int]]] = {}  # each leaf's surest texts

    def run(
        self,
        file: Path | str,
        by: Sequence[str],
        sheet_path: Path | str | None,
        layout: FileLayout,
        dates: str | None,
        labels: Sequence[str],
    ) -> Findings:
        sheet = None
        if sheet_path:
            sheet = guesses.read_persons_sheet(sheet_path, self.model, layout, self.by_hand)
        elif self.sampled_by:
            raise UserError("--sampled-by tells how a sample was drawn. Give it with --labelled.")
        declared = [self.sampled_by] if self.sampled_by and self.sampled_by != WHOLE_FILE else []
        finder = labelled.RowFinder(list(sheet.labelled), sheet.rows) if sheet else None
        with read_collection(file, layout, [*by, *declared], dates, finder) as collection:
            rows = finder.rows(sheet_path, collection.name) if finder else []
            self.notes += collection.notes
            strata = collection.groupings.pop() if declared else None
            if sheet and len(rows) == collection.size:
                guesses.refuse_census(sheet)
            elif sheet:
                strata = self._design_of(sheet, collection, rows) or strata
            groupings = [*collection.groupings, *filter(None, [strata])]
            cells = Cells(groupings, collection.size, len(self.taxonomy))
            hashes, seen = self._seen(collection, rows)
            witness = self._unflattered(collection, rows, hashes, seen)
            scores = self._score(collection, rows, cells, self.model, witness is self.model)
            sample = None
            if sheet:
                own = np.zeros_like(scores)
                if witness:
                    own = (
                        scores
                        if witness is self.model
                        else self._score(collection, rows, cells, witness, True)
                    )
                    own = witness.decision.probabilities(own)
                sample = Sample(rows, sheet.labelled.gold_matrix(self.taxonomy), own, strata)
                guesses.refuse_echo(sheet, self.model, scores)
                self.notes += sheet.notes
            estimator = Estimator(cells, sample)
            whole = estimator.group({}, estimator.everything)
            breakdowns = estimator.breakdowns(
                collection.groupings, np.isin(self.taxonomy.labels, labels or self.taxonomy.leaves)
            )
            title = title_of_saved(self.model.folder)
            found = Findings(
                collection.name, title, collection.unit, self.taxonomy, whole, breakdowns
            )
            if sheet and sample:
                self._doubt(sheet, sample, estimator)
                self._judge(found, sample, scores, hashes, seen[rows])
            self._find_examples(found, collection, labels or found.leading[:LABELS_SHOWN])
        self._count_skipped(collection, has_shares=bool(sample))
        found.inputs = [Path(one) for one in (file, sheet_path) if one]
        found.chosen, found.warnings, found.notes = labels, self.warnings, self.notes
        return found

    def _seen(self, collection: Collection, rows: Sequence[int]) -> tuple[list[int], np.ndarray]:
        """The hashes of the sample's texts, and whether the model has seen each of the file's."""
        seen, hashes = np.zeros(collection.size, bool), dict.fromkeys(rows, 0)
        known = known_to(self.model)
        for row, example in enumerate(collection if rows else ()):
            seen[row] = (own := hash_of_text(example.text)) in known
            if row in hashes:
                hashes[row] = own
        return list(hashes.values()), seen

    def _unflattered(
        self, collection: Collection, rows: Sequence[int], hashes: list[int], seen: np.ndarray
    ) -> Model | None:
        """A model that is no better on the sample than on the other texts, if there is one."""
        model = before_any_of(self.model, hashes)
        if model is not self.model:
            if (known := known_to(model)).isdisjoint(hashes):
                self.notes.append(
                    "The model was adapted on texts of this sample, so the shares rest on it as it "
                    "was before, and its figures on those texts are cross-fitted."
                )
                return model
            seen = np.array([hash_of_text(one.text) in known for one in collection])
        is_more = rows and seen[rows].mean() > seen.mean() + 0.02
        if is_more and design.chance_of(seen.astype(int), rows) < design.ASKED:
            self.notes.append(
                "The model has learnt from texts of this sample, which would flatter it. So the "
                "shares rest on the sample alone."
            )
            return None
        return model if rows else None

    def _score(
        self,
        collection: Collection,
        rows: Sequence[int],
        cells: Cells,
        model: Model,
        for_shares: bool,
    ) -> Probabilities:
        """One pass over the file, which fills the cells. It gives the sample's scores."""
        places, start = np.array(rows, int), 0
        of_sample = np.zeros((len(rows), len(self.taxonomy)), np.float32)
        with progress("labelling", collection.size, collection.unit) as bar:
            for chunk in scored(model, collection, self.any_language):
                if model is self.model:
                    self._count(chunk, start, cells)
                if for_shares:
                    cells.add_scores(start, model.decision.probabilities(chunk.scores))
                here = (places >= start) & (places < start + len(chunk.scores))
                of_sample[here] = chunk.scores[places[here] - start]
                start += len(chunk.scores)
                bar.update(len(chunk.scores))
        return of_sample

    def _count(self, chunk: Scored, start: int, cells: Cells) -> None:
        given = self.model.decision(chunk.scores)
        cells.add_labels(start, given, [not why for why in chunk.skipped])
        self.skipped.update(filter(None, chunk.skipped))
        for leaf in self.taxonomy.leaves:
            column, best = self.taxonomy.index[leaf], self.best.get(leaf, [])
            new = {
                one.text: (float(chunk.scores[row, column]), one.text, one.id, start + int(row))
                for row in np.flatnonzero(given[:, column])
                if len((one := chunk.examples[row]).text) <= LONGEST_EXAMPLE
            }
            self.best[leaf] = heapq.nlargest(
                EXAMPLES, (new | {one[1]: one for one in best}).values()
            )

    def _design_of(
        self, sheet: labelled.Sheet, collection: Collection, rows: Sequence[int]
    ) -> Grouping | None:
        """Return the strata that a sample shows, or stop if it does not stand for the file."""
        if fault := provenance.fault_of(sheet.rows, collection.origin, bool(self.sampled_by)):
            is_a_part = not provenance.fault_of(sheet.rows, collection.origin, True)
            raise UserError(
                f"{sheet.path} is no random sample of this file: {fault}. {DRAW_AGAIN}"
                + f" If you have only removed rows, add --sampled-by {WHOLE_FILE}." * is_a_part
            )
        if self.sampled_by:
            return None
        strata = design.out_of_proportion(collection, rows)
        if not strata and (fault := design.missed_part(collection.size, rows)):
            raise _not_random(sheet, fault)
        return strata

    def _doubt(self, sheet: labelled.Sheet, sample: Sample, estimator: Estimator) -> None:
        if sample.strata:
            how = "was drawn within" if self.sampled_by else "lacks the file's proportions of"
            self.notes.append(
                f"The sample {how} the groups of {sample.strata.name!r}, so each of them is "
                "weighted by its size."
            )
        reached = estimator.cells.totals(estimator.reached)
        if not self.sampled_by and design.is_chosen_by_score(
            sample.scores, estimator.weights, reached
        ):
            raise _not_random(sheet, "the model scores its rows unlike the others")

    def _judge(
        self,
        found: Findings,
        sample: Sample,
        scores: Probabilities,
        hashes: list[int],
        seen: np.ndarray,
    ) -> None:
        """On texts that it has seen, only what was cross-fitted counts."""
        decision, fair = self.model.decision, ~seen
        probabilities, given = decision.probabilities(scores).copy(), decision(scores)
        stored = cross_fitted(self.model)
        places = {one: at for at, one in enumerate(stored.texts.tolist())} if stored else {}
        for row, own in enumerate(hashes):
            if stored and (at := places.get(own)) is not None:
                probabilities[row], given[row], fair[row] = (
                    stored.probabilities[at],
                    stored.labels[at],
                    True,
                )
        if self.model.seen is None:
            self.warnings.append(NO_RECORD)
        if left_out := int((~fair).sum()):
            texts = counted(left_out, "labelled text")
            self.notes.append(f"The model's figures leave out {texts} that it has learnt from.")
        found.quality = quality.by_label(
            self.taxonomy, sample.gold[fair], probabilities[fair], given[fair]
        )
        assert found.whole.shares
        if not sample.strata:
            alone, ours = shares.alone(sample.gold, found.whole.texts), found.whole.shares
            for record, own, other in zip(
                found.quality, ours.high - ours.low, alone.high - alone.low, strict=True
            ):
                record["narrower_by"] = float(1 - own / other) if other else None

    def _find_examples(
        self, found: Findings, collection: Collection, labels: Sequence[str]
    ) -> None:
        wanted = {one[3] for label in labels for one in self.best.get(label, ())}
        pictures = {row: one.image for row, one in enumerate(collection) if row in wanted}
        how = Options(True, None, self.any_language)
        for label in labels:
            own = [
                Example(name, text, image=pictures[row])
                for _, text, name, row in self.best.get(label, ())
            ]
            found.examples[label] = list(zip(own, self.model.label(own, how), strict=True))

    def _count_skipped(self, collection: Collection, has_shares: bool) -> None:
        for why, number in self.skipped.items():
            count = "They count in the shares, and not" if has_shares else "They do not count"
            said = f"The model skipped {counted(number, collection.unit)}: {why}."
            self.notes.append(f"{said} {count} in what it flagged.")
            if self.skipped.total() == collection.size:
                raise UserError(f"{said} To label them all the same, add --any-language.")


def _not_random(sheet: labelled.Sheet, fault: str) -> UserError:
    return UserError(
        f"{sheet.path} is no random sample of this file: {fault}. {DRAW_AGAIN} If the file is "
        "unchanged and you drew at random, add --sampled-by with the column in whose groups you "
        f"drew, or with {WHOLE_FILE}."
    )
